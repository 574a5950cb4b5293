// One row per record, on MySQL or MariaDB. Text travels as hex in both directions, so that the pool's character set,
// SQL mode and way of filling in placeholders change nothing.

import { invalid } from "../error.js";
import { propertyOf, type Session, SqlStore, type StoreOptions } from "./sql.js";
import type { Store } from "./store.js";

/** What is used of a pool from `mysql2/promise`. */
export interface MysqlPool {
  getConnection(): Promise<MysqlConnection>;
}

interface MysqlConnection {
  query(options: { sql: string }): Promise<[unknown, unknown]>;
  release(): void;
  destroy(): void;
}

const THE_TABLE = "information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'tickflake_records'";

const RISKS = {
  innodb_flush_log_at_trx_commit: {
    // MariaDB's 3 syncs more often than 1.
    isUnsafe: "@@innodb_flush_log_at_trx_commit NOT IN (1, 3)",
    cure: "innodb_flush_log_at_trx_commit=1",
  },
  sync_binlog: { isUnsafe: "@@log_bin AND @@sync_binlog <> 1", cure: "sync_binlog=1" },
  engine: {
    isUnsafe: `EXISTS (SELECT 1 FROM ${THE_TABLE} AND engine <> 'InnoDB')`,
    cure: "ALTER TABLE tickflake_records ENGINE=InnoDB",
  },
};

/** Binary columns, because the default collations ignore case and trailing spaces. */
const TABLE = `CREATE TABLE IF NOT EXISTS tickflake_records (
  namespace VARBINARY(63) NOT NULL,
  name VARBINARY(63) NOT NULL,
  value BLOB NOT NULL,
  PRIMARY KEY (namespace, name)
) ENGINE = InnoDB`;

/** These replace whatever the pool was given. */
const ROWS_OF_TEXT = {
  rowsAsArray: true,
  nestTables: false,
  typeCast: (field: { string(encoding: string): string | null }) => field.string("latin1"),
};

const STATUS_IN_TRANSACTION = 1;
const STATUS_AUTOCOMMIT = 2;
const DUPLICATE_KEY = 1062;
const NO_SUCH_TABLE = 1146;
/** Refused logins, and a missing database or setting. Rights and tables are in SQLSTATE class 42. */
const LASTING = [1044, 1045, 1046, 1049, 1130, 1193, 1251, 1698, 3118, 3159, 4151];
/** These pass, although they are in that class too. */
const OVER_A_LIMIT = [1203, 1226];
/** Logins that the driver itself gives up on. */
const LASTING_CODES = /^(AUTH_SWITCH_PLUGIN_ERROR|HANDSHAKE_NO_SSL_SUPPORT|MYSQL_CLEAR_PASSWORD|PUBLIC_KEY_RETRIEVAL)/;

/** Keeps records in `tickflake_records`, through a `mysql2` pool that leads to the primary. */
export function mysql(
  pool: MysqlPool | { promise(): MysqlPool },
  options: StoreOptions<keyof typeof RISKS> = {},
): Store {
  if (typeof propertyOf(pool, "getConnection") !== "function") {
    throw invalid("mysql() needs a mysql2 pool, and not a connection or a URL; give it mysql.createPool(url)");
  }
  const promising = "promise" in pool ? pool.promise() : pool;
  const driver = {
    name: "MySQL",
    isReplica: "CONCAT(@@read_only) NOT IN ('0', 'OFF')",
    risks: RISKS,
    poolSize: Number(propertyOf(propertyOf(propertyOf(promising, "pool"), "config"), "connectionLimit")),
    borrow: async () => new MysqlSession(await promising.getConnection()),
    isLasting,
  };
  return new SqlStore(driver, options);
}

function isLasting(error: unknown): boolean {
  const number = Number(propertyOf(error, "errno"));
  return (
    LASTING.includes(number) ||
    (String(propertyOf(error, "sqlState")).startsWith("42") && !OVER_A_LIMIT.includes(number)) ||
    LASTING_CODES.test(String(propertyOf(error, "code"))) ||
    /certificate|Pool is closed/.test(String(propertyOf(error, "message")))
  );
}

class MysqlSession implements Session {
  readonly #connection: MysqlConnection;
  #autocommits = false;

  constructor(connection: MysqlConnection) {
    this.#connection = connection;
  }

  async isInTransaction(): Promise<boolean> {
    const status = Number(propertyOf(await this.#query("DO 0"), "serverStatus"));
    this.#autocommits = (status & STATUS_AUTOCOMMIT) !== 0;
    return (status & STATUS_IN_TRANSACTION) !== 0;
  }

  async test(conditions: string[]): Promise<boolean[]> {
    const [row = []] = await this.#rows(`SELECT ${conditions.join()}`);
    return conditions.map((_, index) => row[index] !== "0");
  }

  async select(namespace: string, name?: string): Promise<[string, string][]> {
    const where = `namespace = ${literal(namespace)}${name === undefined ? "" : ` AND name = ${literal(name)}`}`;
    try {
      const rows = await this.#rows(`SELECT HEX(name), HEX(value) FROM tickflake_records WHERE ${where}`);
      return rows.map(([name = "", value = ""]) => [fromHex(name), fromHex(value)]);
    } catch (error) {
      if (propertyOf(error, "errno") === NO_SUCH_TABLE) return [];
      throw error;
    }
  }

  async swap(namespace: string, name: string, expected: string | undefined, value: string): Promise<boolean> {
    const sql =
      expected === undefined
        ? `INSERT INTO tickflake_records (namespace, name, value) VALUES (${[namespace, name, value].map(literal).join()})`
        : `UPDATE tickflake_records SET value = ${literal(value)}
           WHERE namespace = ${literal(namespace)} AND name = ${literal(name)} AND value = ${literal(expected)}`;
    try {
      return propertyOf(await this.#query(sql), "affectedRows") === 1;
    } catch (error) {
      if (propertyOf(error, "errno") === DUPLICATE_KEY) return false;
      throw error;
    }
  }

  async clock(): Promise<number> {
    const [row] = await this.#rows("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000");
    return Number(row?.[0]);
  }

  async createTable(): Promise<void> {
    // Even IF NOT EXISTS needs the right to create.
    if ((await this.#rows(`SELECT 1 FROM ${THE_TABLE}`)).length === 0) await this.#query(TABLE);
  }

  async finish(): Promise<void> {
    if (!this.#autocommits) await this.#query("COMMIT AND NO CHAIN NO RELEASE");
  }

  release(): void {
    this.#connection.release();
  }

  destroy(): void {
    this.#connection.destroy();
  }

  async #query(sql: string): Promise<unknown> {
    return (await this.#connection.query({ sql, ...ROWS_OF_TEXT }))[0];
  }

  async #rows(sql: string): Promise<string[][]> {
    return (await this.#query(sql)) as string[][];
  }
}

function literal(text: string): string {
  return `X'${Buffer.from(text).toString("hex")}'`;
}

function fromHex(hex: string): string {
  return Buffer.from(hex, "hex").toString();
}
