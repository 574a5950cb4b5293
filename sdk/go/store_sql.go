package tickflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// mostBorrows is enough to get past every idle connection of a usual pool.
const mostBorrows = 32

// A dialect is what differs between PostgreSQL and MySQL. Statements take the namespace, and then the name.
type dialect struct {
	createTable, get, list string
	// clock selects Unix microseconds.
	clock string
	// check selects a flag for a read-only server, and then one for each of unsafeSettings.
	check          string
	unsafeSettings []string
	// isInTransaction changes nothing of a transaction that it finds.
	isInTransaction func(ctx context.Context, conn *sql.Conn) (bool, error)
	// commit, if set, is sent after each request.
	commit string
	swap   func(ctx context.Context, conn *sql.Conn, namespace, name string, expected sql.NullString, value string) (bool, error)
}

// A sqlStore keeps records in the table tickflake_records. Each request borrows a connection of its own from the pool,
// so it is never part of a caller's transaction.
type sqlStore struct {
	db         *sql.DB
	dialect    dialect
	namespace  string
	acceptLoss []string
}

func openSQLStore(ctx context.Context, db *sql.DB, namespace string, acceptLoss []string) (*sqlStore, *Error) {
	if db == nil {
		return nil, invalid("the database is nil; give one, or call OpenInMemory in a test")
	}
	s := &sqlStore{db: db, namespace: namespace, acceptLoss: slices.Clone(acceptLoss)}
	var version string
	if err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return nil, s.explain(err)
	}
	switch {
	case strings.HasPrefix(version, "PostgreSQL"):
		s.dialect = postgres()
	case strings.IndexAny(version, "0123456789") == 0:
		s.dialect = mysql()
	default:
		return nil, invalid("database %.100q is not supported; use PostgreSQL, MySQL or MariaDB", version)
	}
	for _, name := range acceptLoss {
		if !slices.Contains(s.dialect.unsafeSettings, name) {
			return nil, invalid("AcceptLoss cannot name %.100q; use any of %s", name, strings.Join(s.dialect.unsafeSettings, ", "))
		}
	}
	return s, nil
}

func (s *sqlStore) get(ctx context.Context, name string) (text sql.NullString, err *Error) {
	err = s.request(ctx, func(conn *sql.Conn) error {
		err := conn.QueryRowContext(ctx, s.dialect.get, s.namespace, name).Scan(&text)
		if errors.Is(err, sql.ErrNoRows) || isMissingTable(err) {
			return nil
		}
		return err
	})
	return text, err
}

func (s *sqlStore) list(ctx context.Context) (map[string]string, *Error) {
	records := map[string]string{}
	return records, s.request(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, s.dialect.list, s.namespace)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var name, text string
			if err := rows.Scan(&name, &text); err != nil {
				return err
			}
			records[name] = text
		}
		return rows.Err()
	})
}

func (s *sqlStore) swap(ctx context.Context, name string, expected sql.NullString, value string) (stored bool, err *Error) {
	err = s.request(ctx, func(conn *sql.Conn) (err error) {
		stored, err = s.dialect.swap(ctx, conn, s.namespace, name, expected, value)
		// Only Init creates the namespace's record, and so the table.
		if isMissingTable(err) && name == namespaceName && !expected.Valid {
			// Two that create the table at once can collide. All that matters is whether it exists now.
			_, creation := conn.ExecContext(ctx, s.dialect.createTable)
			stored, err = s.dialect.swap(ctx, conn, s.namespace, name, expected, value)
			if isMissingTable(err) && creation != nil {
				return creation
			}
		}
		if err == nil {
			// PostgreSQL reports success if it is cancelled while it waits for a synchronous standby.
			err = ctx.Err()
		}
		return err
	})
	return stored && err == nil, err
}

func (s *sqlStore) clock(ctx context.Context) (instant, *Error) {
	var unixMicros int64
	err := s.request(ctx, func(conn *sql.Conn) error {
		return conn.QueryRowContext(ctx, s.dialect.clock).Scan(&unixMicros)
	})
	return instantOf(time.UnixMicro(unixMicros)), err
}

// request checks the server every time, because the connections of one pool can lead to different servers.
func (s *sqlStore) request(ctx context.Context, run func(*sql.Conn) error) *Error {
	conn, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, step := range []func(*sql.Conn) error{s.checkServer(ctx), run, s.commit(ctx)} {
		if err := step(conn); err != nil {
			discard(conn)
			return s.explain(err)
		}
	}
	return nil
}

// borrow returns a connection that is in no transaction. An old snapshot could hide a fence, and a rollback could undo
// a window. Such a transaction is the application's to end, so its connection is only held while another is found.
func (s *sqlStore) borrow(ctx context.Context) (*sql.Conn, *Error) {
	for range min(cmp.Or(s.db.Stats().MaxOpenConnections, mostBorrows), mostBorrows) {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return nil, s.explain(err)
		}
		isInTransaction, err := s.dialect.isInTransaction(ctx, conn)
		if err != nil {
			discard(conn)
			return nil, s.explain(err)
		}
		if !isInTransaction {
			return conn, nil
		}
		defer conn.Close()
	}
	return nil, temporary(ErrStore, time.Second, "the pool gives connections that are inside a transaction; "+
		"end each transaction before its connection goes back, or give the generator a pool of its own")
}

// discard closes a connection that failed, since it may be in a transaction of ours, or lead to a standby.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (s *sqlStore) commit(ctx context.Context) func(*sql.Conn) error {
	return func(conn *sql.Conn) (err error) {
		if s.dialect.commit != "" {
			_, err = conn.ExecContext(ctx, s.dialect.commit)
		}
		return err
	}
}

func (s *sqlStore) checkServer(ctx context.Context) func(*sql.Conn) error {
	return func(conn *sql.Conn) error {
		var isReadOnly bool
		isUnsafe := make([]bool, len(s.dialect.unsafeSettings))
		columns := []any{&isReadOnly}
		for i := range isUnsafe {
			columns = append(columns, &isUnsafe[i])
		}
		if err := conn.QueryRowContext(ctx, s.dialect.check).Scan(columns...); err != nil {
			return err
		}
		if isReadOnly {
			return temporary(ErrStore, time.Second, "the database is read-only or a standby; connect to the primary, or try again")
		}
		var refused []string
		for i, name := range s.dialect.unsafeSettings {
			if isUnsafe[i] && !slices.Contains(s.acceptLoss, name) {
				refused = append(refused, name)
			}
		}
		if len(refused) > 0 {
			return permanent(ErrStore, "the database can lose acknowledged writes, which would repeat IDs; "+
				"change its setting of %s, or accept the risk in AcceptLoss", strings.Join(refused, " and "))
		}
		return nil
	}
}

// explain says whether a driver's error is worth a retry.
func (s *sqlStore) explain(cause error) *Error {
	if own := (*Error)(nil); errors.As(cause, &own) {
		return own
	}
	state, number := serverCode(cause)
	cause = withoutPassword(cause)
	switch pool := s.db.Stats(); {
	case strings.HasPrefix(state, "28") || state == "42501" || slices.Contains([]int{1044, 1130, 1142, 1143, 3159}, number):
		return permanent(ErrStore, "%w; check the login, and its rights to tickflake_records", cause)
	case strings.HasPrefix(state, "3D") || strings.HasPrefix(state, "3F") ||
		strings.HasPrefix(state, "42") && number != 1203 && number != 1226: // those two are limits on connections
		return permanent(ErrStore, "%w; check the database and its table tickflake_records", cause)
	case cause.Error() == "sql: database is closed": // database/sql does not export it
		return permanent(ErrStore, "%w; close the generator before its database", cause)
	case errors.Is(cause, context.DeadlineExceeded) && pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections:
		return temporary(ErrStore, time.Second, "all %d connections of the pool are in use: %w; "+
			"try again, or give the generator a pool of its own", pool.InUse, cause)
	}
	return temporary(ErrStore, time.Second, "the database failed: %w; try again", cause)
}

// connectionString matches from where a driver or a server quotes one, or a part that may hold the password.
var connectionString = regexp.MustCompile(`(?is)(cannot parse \x60|(postgres|postgresql|mysql)://|password\s*=|:\S*@).*`)

// withoutPassword does not wrap an error that it cuts short, since Unwrap would give the whole text.
func withoutPassword(err error) error {
	if text := err.Error(); connectionString.MatchString(text) {
		return errors.New(connectionString.ReplaceAllString(text, "[a connection string, not shown; check its form]"))
	}
	return err
}

// serverCode finds the SQLSTATE, and MySQL's error number, without importing a driver.
func serverCode(err error) (state string, number int) {
	var withState interface{ SQLState() string }
	if errors.As(err, &withState) {
		return withState.SQLState(), 0
	}
	for ; err != nil && number == 0; err = errors.Unwrap(err) {
		// go-sql-driver/mysql has no method for either, and may leave the state out.
		_, _ = fmt.Sscanf(err.Error(), "Error %d (%5s)", &number, &state)
	}
	return state, number
}

func isMissingTable(err error) bool {
	state, number := serverCode(err)
	return state == "42P01" || number == 1146
}
