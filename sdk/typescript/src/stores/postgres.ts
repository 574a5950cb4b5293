// One row per record. Statements are unnamed and leave no state, so a transaction pooler can carry them.

import { invalid } from "../error.js";
import { propertyOf, type Session, SqlStore, type StoreOptions } from "./sql.js";
import type { Store } from "./store.js";

/** What is used of a `pg` `Pool`. */
export interface PostgresPool {
  readonly totalCount: number;
  readonly options?: { idleTimeoutMillis?: number | null | undefined; allowExitOnIdle?: boolean | undefined };
  connect(): Promise<PostgresClient>;
  on(event: "acquire", listener: () => void): unknown;
}

interface PostgresClient {
  query(query: { text: string; values: string[]; rowMode: "array" }): Promise<{ rows: unknown[][] }>;
  on(event: "notice" | "error", listener: (message: unknown) => void): unknown;
  off(event: "notice" | "error", listener: (message: unknown) => void): unknown;
  release(destroy?: boolean): void;
}

const RISKS = {
  fsync: { isUnsafe: "current_setting('fsync') = 'off'", cure: "fsync=on" },
  full_page_writes: { isUnsafe: "current_setting('full_page_writes') = 'off'", cure: "full_page_writes=on" },
  unlogged: {
    isUnsafe: "EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('tickflake_records') AND relpersistence <> 'p')",
    cure: "ALTER TABLE tickflake_records SET LOGGED",
  },
};

const TABLE = `CREATE TABLE IF NOT EXISTS tickflake_records (
  namespace text NOT NULL,
  name text NOT NULL,
  value text NOT NULL,
  PRIMARY KEY (namespace, name)
)`;

/**
 * A true condition that sets three things for its own transaction. The connection's settings could skip the sync or
 * hide a warning; and without a time-out, each retry behind a stuck commit would tie up one more connection.
 */
const WITH_SAFE_SETTINGS = `(SELECT
  set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
  || set_config('client_min_messages', 'warning', true) || set_config('lock_timeout', '2s', true)) IS NOT NULL`;
const INSERT = `INSERT INTO tickflake_records (namespace, name, value) SELECT $1::text, $2::text, $3::text
  WHERE ${WITH_SAFE_SETTINGS} ON CONFLICT DO NOTHING RETURNING 1`;
const UPDATE = `UPDATE tickflake_records SET value = $3 WHERE namespace = $1 AND name = $2 AND value = $4
  AND ${WITH_SAFE_SETTINGS} RETURNING 1`;
const SELECT = "SELECT name, value FROM tickflake_records WHERE namespace = $1";

const UNDEFINED_TABLE = "42P01";
const FAILED_TRANSACTION = "25P02";

/** One for each pool, so that two stores do not take each other for the application. */
const useWatchers = new WeakMap<PostgresPool, () => boolean>();

/** Keeps records in `tickflake_records`, through a `pg` pool that leads to the primary. */
export function postgres(pool: PostgresPool, options: StoreOptions<keyof typeof RISKS> = {}): Store {
  if (typeof propertyOf(pool, "totalCount") !== "number") {
    throw invalid("postgres() needs a pg Pool, and not a Client or a URL; give it new pg.Pool({ connectionString })");
  }
  const isOnlyUser = useWatchers.get(pool) ?? watchUse(pool);
  useWatchers.set(pool, isOnlyUser);
  const driver = {
    name: "PostgreSQL",
    isReplica: "pg_is_in_recovery()",
    risks: RISKS,
    poolSize: Number(propertyOf(pool.options, "max")),
    borrow: async () => new PostgresSession(await pool.connect(), isOnlyUser()),
    // Logins, missing databases and schemas, rights and syntax. PgBouncer reports a failed login with another code.
    isLasting: (error: unknown) =>
      /^(28|3D|3F|42)/.test(String(propertyOf(error, "code"))) ||
      /authentication failed|password must be|certificate|not support SSL|after calling end/.test(
        String(propertyOf(error, "message")),
      ),
  };
  return new SqlStore(driver, options);
}

/**
 * An idle pool lets the process exit once its connections time out, and renewals would put that off for ever.
 * The function that is returned is called with each of our borrows, and says whether the pool would be empty but for us.
 */
function watchUse(pool: PostgresPool): () => boolean {
  const { idleTimeoutMillis, allowExitOnIdle } = pool.options ?? {};
  if (!idleTimeoutMillis || allowExitOnIdle) return () => false;
  let borrows = 0;
  let usedAt = performance.now();
  pool.on("acquire", () => borrows++);
  return () => {
    if (borrows > 1) usedAt = performance.now();
    borrows = 0;
    return performance.now() - usedAt > idleTimeoutMillis;
  };
}

class PostgresSession implements Session {
  readonly #client: PostgresClient;
  readonly #closesAfterUse: boolean;
  #failure: Error | undefined;

  constructor(client: PostgresClient, closesAfterUse: boolean) {
    this.#client = client;
    this.#closesAfterUse = closesAfterUse;
    client.on("notice", this.#onNotice);
    client.on("error", ignore);
  }

  /** A commit whose wait for a synchronous standby is cancelled succeeds, with only a warning. */
  readonly #onNotice = (notice: unknown): void => {
    if (propertyOf(notice, "routine") === "SyncRepWaitForLSN") {
      this.#failure = new Error(String(propertyOf(notice, "message")));
    }
  };

  async isInTransaction(): Promise<boolean> {
    try {
      // With no parameters this is a simple query, whose two times are equal only if it began the transaction.
      return (await this.test(["transaction_timestamp() <> statement_timestamp()"])).every(Boolean);
    } catch (error) {
      if (propertyOf(error, "code") === FAILED_TRANSACTION) return true;
      throw error;
    }
  }

  async test(conditions: string[]): Promise<boolean[]> {
    const [row = []] = await this.#query(`SELECT ${conditions.map((condition) => `(${condition})::text`).join()}`);
    return conditions.map((_, index) => row[index] !== "false");
  }

  async select(namespace: string, name?: string): Promise<[string, string][]> {
    const rows =
      name === undefined ? this.#query(SELECT, namespace) : this.#query(`${SELECT} AND name = $2`, namespace, name);
    return (await rows.catch(noRowsIfNoTable)) as [string, string][];
  }

  async swap(namespace: string, name: string, expected: string | undefined, value: string): Promise<boolean> {
    const row = [namespace, name, value];
    const changed = expected === undefined ? this.#query(INSERT, ...row) : this.#query(UPDATE, ...row, expected);
    return (await changed).length === 1;
  }

  async clock(): Promise<number> {
    const [row] = await this.#query("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint::text");
    return Number(row?.[0]);
  }

  async createTable(): Promise<void> {
    const exists = async (): Promise<boolean> =>
      (await this.#query("SELECT 1 WHERE to_regclass('tickflake_records') IS NOT NULL")).length > 0;
    try {
      // Even IF NOT EXISTS needs the right to create.
      if (!(await exists())) await this.#query(TABLE);
    } catch (error) {
      // Two that create it at once can collide.
      if (!(await exists())) throw error;
    }
  }

  finish(): Promise<void> {
    return this.#failure ? Promise.reject(this.#failure) : Promise.resolve();
  }

  release(): void {
    this.#client.off("notice", this.#onNotice);
    this.#client.off("error", ignore);
    this.#client.release(this.#closesAfterUse);
  }

  destroy(): void {
    this.#client.release(true);
  }

  async #query(text: string, ...values: string[]): Promise<unknown[][]> {
    return (await this.#client.query({ text, values, rowMode: "array" })).rows;
  }
}

/** The statement fails with the same error. Without a listener, a lost connection would end the process. */
function ignore(): void {}

function noRowsIfNoTable(error: unknown): [] {
  if (propertyOf(error, "code") === UNDEFINED_TABLE) return [];
  throw error;
}
