package integration_test

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"tickflake"
	"tickflake/integration/lab"
)

func (s site) isPostgres() bool { return strings.HasPrefix(s.url, "postgres") }

// leakyPool returns a pool that keeps a connection whose transaction is open.
func (s site) leakyPool() *sql.DB {
	if s.isPostgres() {
		return s.wrappedPgx("SELECT")
	}
	return lab.Open(s, s.url)
}

// borrow runs statements on a connection of the pool, and keeps it.
func (s site) borrow(db *sql.DB, statements ...string) *sql.Conn {
	s.Helper()
	conn, err := db.Conn(s.Context())
	lab.Must(s, err)
	for _, statement := range statements {
		_, err := conn.ExecContext(s.Context(), statement)
		lab.Must(s, err)
	}
	return conn
}

func (s site) seesAFence(db *sql.DB) {
	s.Helper()
	s.refuses(db, tickflake.Config{ClaimWait: time.Millisecond}, tickflake.ErrNotReady, true, "issues nothing before")
}

func seesPastOldSnapshots(s site) {
	db, begin := s.leakyPool(), "BEGIN"
	if s.isPostgres() {
		begin += " ISOLATION LEVEL REPEATABLE READ"
	}
	const read = "SELECT count(*) FROM tickflake_records"
	beforeInit := s.borrow(db, begin, read)
	s.init(tickflake.InitConfig{})
	beforeFence := s.borrow(db, begin, read)
	s.rust("fence")
	beforeFence.Close()
	beforeInit.Close()
	s.seesAFence(db)
}

func leavesLeakedWorkAlone(s site) {
	s.init(tickflake.InitConfig{Nodes: "0"})
	s.exec("CREATE TABLE " + s.namespace + " (id BIGINT)")
	wantRows := func(want int) {
		s.Helper()
		var got int
		lab.Must(s, s.db.QueryRowContext(s.Context(), "SELECT count(*) FROM "+s.namespace).Scan(&got))
		lab.Must(s, unless(got == want, fmt.Sprint("the application has ", got, " committed rows, and not ", want)))
	}
	db := s.leakyPool()
	db.SetMaxOpenConns(1)
	s.borrow(db, "BEGIN", "INSERT INTO "+s.namespace+" VALUES (1)").Close()
	_, err := s.tryOpen(db, tickflake.Config{})
	wantRows(0)
	lab.Must(s, mismatch(err, tickflake.ErrStore, true, "inside a transaction"))

	db.SetMaxOpenConns(2)
	g := s.open(db, tickflake.Config{})
	next(s.T, g)
	s.record("node-0") // Another connection sees the claim.
	lab.Must(s, g.Close())
	wantRows(0)
	defer s.borrow(db, "COMMIT").Close()
	defer s.borrow(db, "COMMIT").Close()
	wantRows(1)
}

func worksWithAnyTransactionDefaults(s site) {
	options := "autocommit=0&completion_type=1" // 1 makes a plain COMMIT begin another transaction.
	if s.isPostgres() {
		options = "default_transaction_isolation=repeatable%20read"
	}
	db := s.withURL(func(u *url.URL) { u.RawQuery = options })
	db.SetMaxOpenConns(1)
	config := tickflake.InitConfig{Namespace: s.namespace, Nodes: "0", Window: 300 * time.Millisecond}
	lab.Must(s, tickflake.Init(s.Context(), db, config))
	g := s.open(db, tickflake.Config{})
	s.awaitRenewal()
	next(s.T, g)
	g.Close()
	s.rust("fence", "--max-skew", "5m", "--force")
	s.seesAFence(db)
}

func hidesAMisplacedPassword(s site) {
	// The server quotes the name of a database that it does not have.
	pools := []*sql.DB{s.withURL(func(u *url.URL) { u.Path += "&password=hunter2" })}
	if s.isPostgres() {
		server, err := url.Parse(s.url)
		lab.Must(s, err)
		// pgx quotes what it cannot parse, and takes the text after an empty value as that value.
		for _, rest := range []string{"password = hunter2 sslmode=wrong", "password=a hunter2", "user= password=hunter2"} {
			db, err := sql.Open("pgx", fmt.Sprintf("host=%s port=%s %s", server.Hostname(), server.Port(), rest))
			lab.Must(s, err)
			defer db.Close()
			pools = append(pools, db)
		}
	}
	for _, db := range pools {
		_, err := s.tryOpen(db, tickflake.Config{})
		lab.Must(s, unless(errors.Is(err, tickflake.ErrStore), fmt.Sprint("Open gave ", err)))
		for ; err != nil; err = errors.Unwrap(err) {
			if strings.Contains(err.Error(), "hunter2") {
				s.Error("the password is shown:", err)
				break
			}
		}
	}
}
