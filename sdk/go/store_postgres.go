package tickflake

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// safeSettings is a true condition that sets two things for its transaction alone. A pooler may pass on another
// client's settings, which could skip the sync. Without a time-out, each retry behind a stuck commit would tie up one
// more of the server's connections.
const safeSettings = `(SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
	|| set_config('lock_timeout', '2s', true)) IS NOT NULL`

func postgres() dialect {
	return dialect{
		createTable: `CREATE TABLE IF NOT EXISTS tickflake_records (
			namespace text NOT NULL, name text NOT NULL, value text NOT NULL, PRIMARY KEY (namespace, name))`,
		get:   `SELECT value FROM tickflake_records WHERE namespace = $1 AND name = $2`,
		list:  `SELECT name, value FROM tickflake_records WHERE namespace = $1`,
		clock: `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`,
		check: `SELECT pg_is_in_recovery(), current_setting('fsync') = 'off', current_setting('full_page_writes') = 'off',
			EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('tickflake_records') AND relpersistence <> 'p')`,
		unsafeSettings:  []string{"fsync", "full_page_writes", "unlogged"},
		isInTransaction: isInTransactionOnPostgres,
		swap:            swapOnPostgres,
	}
}

// isInTransactionOnPostgres asks twice when the transaction began. Outside one, each statement begins its own.
func isInTransactionOnPostgres(ctx context.Context, conn *sql.Conn) (bool, error) {
	const failedTransaction = "25P02"
	var began [2]int64
	for i := range began {
		err := conn.QueryRowContext(ctx, `SELECT (extract(epoch FROM transaction_timestamp()) * 1000000)::bigint`).Scan(&began[i])
		if state, _ := serverCode(err); state == failedTransaction {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return began[0] == began[1], nil
}

// swapOnPostgres writes in one statement, so that a process that is paused holds no lock.
func swapOnPostgres(ctx context.Context, conn *sql.Conn, namespace, name string, expected sql.NullString, value string) (bool, error) {
	statement := `INSERT INTO tickflake_records (namespace, name, value) SELECT $1::text, $2::text, $3::text
		WHERE ` + safeSettings + ` ON CONFLICT DO NOTHING RETURNING txid_current()`
	args := []any{namespace, name, value}
	if expected.Valid {
		statement = `UPDATE tickflake_records SET value = $3 WHERE namespace = $1 AND name = $2 AND value = $4
			AND ` + safeSettings + ` RETURNING txid_current()`
		args = append(args, expected.String)
	}
	var transaction int64
	if err := conn.QueryRowContext(ctx, statement, args...).Scan(&transaction); errors.Is(err, sql.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// The row arrives before the commit.
	var status sql.NullString
	if err := conn.QueryRowContext(ctx, `SELECT txid_status($1)`, transaction).Scan(&status); err != nil {
		return false, err
	}
	if status.String != "committed" {
		return false, temporary(ErrStore, time.Second, "a write was not committed; try again")
	}
	return true, nil
}
