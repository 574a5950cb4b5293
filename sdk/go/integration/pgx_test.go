package integration_test

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"tickflake"
	"tickflake/integration/lab"
)

// A wrapper gives connections that have run one statement, as wrappers for tests do.
type wrapper struct {
	driver.Connector
	first string
}

// plainConn hides the check by which pgx would discard a connection that is inside a transaction.
type plainConn struct {
	driver.Conn
	driver.QueryerContext
}

func (c wrapper) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	_, err = conn.(driver.ExecerContext).ExecContext(ctx, c.first, nil)
	return plainConn{conn, conn.(driver.QueryerContext)}, err
}

func (s site) wrappedPgx(first string) *sql.DB {
	config, err := pgx.ParseConfig(s.url)
	lab.Must(s, err)
	db := sql.OpenDB(wrapper{stdlib.GetConnector(*config), first})
	s.Cleanup(func() { db.Close() })
	return db
}

func refusesAnOpenTransaction(s site) {
	s.init(tickflake.InitConfig{})
	s.refuses(s.wrappedPgx("BEGIN"), tickflake.Config{}, tickflake.ErrStore, true, "inside a transaction")
}

// Behind PgBouncer, pgx is set to one of the modes that keep no prepared statement.
func worksInEveryModeOfPgx(s site) {
	s.init(tickflake.InitConfig{Nodes: "0"})
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		pool, err := pgxpool.New(s.Context(), s.url+"?default_query_exec_mode="+mode)
		lab.Must(s, err)
		db := stdlib.OpenDBFromPool(pool)
		g := s.open(db, tickflake.Config{})
		id := next(s.T, g)
		lab.Must(s, g.Close())

		var echoed tickflake.ID
		lab.Must(s, pool.QueryRow(s.Context(), "SELECT $1::bigint", id).Scan(&echoed))
		lab.Must(s, unless(echoed == id, "an ID changed on its way through pgx"))
		db.Close()
		pool.Close()
	}
}
