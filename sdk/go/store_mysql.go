package tickflake

import (
	"context"
	"database/sql"
)

func mysql() dialect {
	return dialect{
		// Binary columns, because the default collations ignore case and trailing spaces.
		createTable: `CREATE TABLE IF NOT EXISTS tickflake_records (namespace VARBINARY(63) NOT NULL,
			name VARBINARY(63) NOT NULL, value BLOB NOT NULL, PRIMARY KEY (namespace, name)) ENGINE = InnoDB`,
		get:   `SELECT value FROM tickflake_records WHERE namespace = ? AND name = ?`,
		list:  `SELECT name, value FROM tickflake_records WHERE namespace = ?`,
		clock: `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))`,
		// MariaDB's 3 syncs more often than 1, and its newer versions spell read_only as a word.
		check: `SELECT CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF'), @@innodb_flush_log_at_trx_commit NOT IN (1, 3),
			@@log_bin AND @@sync_binlog <> 1,
			EXISTS (SELECT 1 FROM information_schema.tables
				WHERE table_schema = DATABASE() AND table_name = 'tickflake_records' AND engine <> 'InnoDB')`,
		unsafeSettings:  []string{"innodb_flush_log_at_trx_commit", "sync_binlog", "engine"},
		isInTransaction: isInTransactionOnMySQL,
		// The pool may have autocommit off, and a completion_type that would begin another transaction.
		commit: `COMMIT AND NO CHAIN NO RELEASE`,
		swap:   swapOnMySQL,
	}
}

func isInTransactionOnMySQL(ctx context.Context, conn *sql.Conn) (bool, error) {
	const transactionInProgress = 1568
	// The one way to tell that needs no privilege. It lapses at the next commit.
	_, err := conn.ExecContext(ctx, `SET TRANSACTION READ WRITE`)
	if _, number := serverCode(err); number == transactionInProgress {
		return true, nil
	}
	return false, err
}

func swapOnMySQL(ctx context.Context, conn *sql.Conn, namespace, name string, expected sql.NullString, value string) (bool, error) {
	const duplicateKey = 1062
	if !expected.Valid {
		_, err := conn.ExecContext(ctx, `INSERT INTO tickflake_records (namespace, name, value) VALUES (?, ?, ?)`,
			namespace, name, []byte(value))
		if _, number := serverCode(err); number == duplicateKey {
			return false, nil
		}
		return err == nil, err
	}
	result, err := conn.ExecContext(ctx, `UPDATE tickflake_records SET value = ? WHERE namespace = ? AND name = ? AND value = ?`,
		[]byte(value), namespace, name, []byte(expected.String))
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed == 1, err
}
