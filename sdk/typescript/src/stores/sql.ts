// What the PostgreSQL and MySQL stores share: borrowing a connection within a deadline, and checking its server.

import { checkOptions } from "../checks.js";
import { invalid, reasonOf, TickflakeError } from "../error.js";
import { SECOND } from "../time.js";
import type { Store } from "./store.js";

/** Enough to get past every connection of a usual pool. */
const MOST_BORROWS = 32;
const IN_TRANSACTION =
  "the pool gives connections that are inside a transaction; " +
  "end each transaction before its connection goes back, or give the generator a pool of its own";
/** From where a driver or a server quotes one, or a part that may hold the password. */
const CONNECTION_STRING = /(?:(?:postgres|postgresql|mysql):\/\/|password\s*=|:\S*@).*/is;

export interface StoreOptions<Setting extends string> {
  /** Server settings that can lose acknowledged writes, and so repeat IDs, whose risk you accept. */
  acceptLoss?: readonly Setting[];
}

/** One connection that is borrowed from the application's pool. */
export interface Session {
  /** It changes nothing of a transaction that it finds. */
  isInTransaction(): Promise<boolean>;
  /** Whether each SQL condition holds. */
  test(conditions: string[]): Promise<boolean[]>;
  /** One record, or all of a namespace. A missing table holds none. */
  select(namespace: string, name?: string): Promise<[string, string][]>;
  swap(namespace: string, name: string, expected: string | undefined, value: string): Promise<boolean>;
  clock(): Promise<number>;
  createTable(): Promise<void>;
  /** Nothing that was written counts until this has resolved. */
  finish(): Promise<void>;
  release(): void;
  destroy(): void;
}

export interface Driver {
  name: string;
  /** A condition that holds on a server whose reads may be stale. */
  isReplica: string;
  /** For each setting that can lose writes, a condition that holds if it is unsafe, and the cure. */
  risks: Readonly<Record<string, { isUnsafe: string; cure: string }>>;
  /** The most connections that the pool will open, or 0 or NaN if that is not known. */
  poolSize: number;
  borrow(): Promise<Session>;
  /** Whether an error of the driver will last until something is changed. */
  isLasting(error: unknown): boolean;
}

/** @internal */
export class SqlStore implements Store {
  readonly #driver: Driver;
  readonly #risks: [string, { isUnsafe: string; cure: string }][];

  constructor(driver: Driver, options: StoreOptions<string>) {
    checkOptions(options, ["acceptLoss"]);
    this.#driver = driver;
    const accepted = options.acceptLoss ?? [];
    const known = Object.keys(driver.risks);
    if (!Array.isArray(options.acceptLoss ?? []) || !accepted.every((name) => known.includes(name))) {
      throw invalid(`acceptLoss must be a list of any of ${known.join(", ")}`);
    }
    this.#risks = Object.entries(driver.risks).filter(([name]) => !accepted.includes(name));
  }

  async get(namespace: string, name: string, timeoutMs: number): Promise<string | undefined> {
    return (await this.#run(timeoutMs, (session) => session.select(namespace, name)))[0]?.[1];
  }

  list(namespace: string, timeoutMs: number): Promise<[string, string][]> {
    return this.#run(timeoutMs, (session) => session.select(namespace));
  }

  swap(
    namespace: string,
    name: string,
    expected: string | undefined,
    value: string,
    timeoutMs: number,
  ): Promise<boolean> {
    return this.#run(timeoutMs, (session) => session.swap(namespace, name, expected, value));
  }

  clock(timeoutMs: number): Promise<number> {
    return this.#run(timeoutMs, (session) => session.clock());
  }

  prepare(timeoutMs: number): Promise<void> {
    return this.#run(timeoutMs, (session) => session.createTable());
  }

  async #run<T>(timeoutMs: number, work: (session: Session) => Promise<T>): Promise<T> {
    let session: Session | undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expiry = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        const problem = session ? "no answer" : "the pool gave no connection";
        reject(new Error(`${problem} within ${Math.round(timeoutMs)} ms`));
      }, timeoutMs);
    });
    const inTime = <U>(step: Promise<U>): Promise<U> => Promise.race([step, expiry]);
    try {
      // In the application's transaction, an old snapshot could hide a fence, and a rollback could undo a window. It is
      // not ours to end, so its connection is only held while another is found.
      const held: Session[] = [];
      try {
        while (held.length < Math.min(this.#driver.poolSize || Infinity, MOST_BORROWS)) {
          session = await this.#borrow(expiry);
          if (!(await inTime(session.isInTransaction()))) break;
          held.push(session);
          session = undefined;
        }
      } finally {
        held.forEach((other) => other.release());
      }
      if (session === undefined) throw this.#error(IN_TRANSACTION, false);
      // On every call, since a pool can lead to another server each time.
      await inTime(this.#checkServer(session));
      const result = await inTime(work(session));
      await inTime(session.finish());
      session.release();
      return result;
    } catch (error) {
      // It may be half-open, or still busy with our statement.
      session?.destroy();
      if (error instanceof TickflakeError) throw error;
      const reason = reasonOf(error).replace(CONNECTION_STRING, "[a connection string, not shown; check its form]");
      // Logging an error prints its cause too.
      throw this.#error(reason, this.#driver.isLasting(error), quotesConnectionString(error) ? undefined : error);
    } finally {
      clearTimeout(timer);
    }
  }

  async #borrow(expiry: Promise<never>): Promise<Session> {
    const borrowing = this.#driver.borrow();
    try {
      return await Promise.race([borrowing, expiry]);
    } catch (error) {
      // A pool's queue cannot be left, so a connection that comes late is given straight back.
      borrowing.then(
        (late) => late.release(),
        () => undefined,
      );
      throw error;
    }
  }

  async #checkServer(session: Session): Promise<void> {
    const conditions = this.#risks.map(([, risk]) => risk.isUnsafe);
    const [isReplica, ...isUnsafe] = await session.test([this.#driver.isReplica, ...conditions]);
    if (isReplica) throw this.#error("this server is a replica or read-only, and the primary is needed", false);
    const refused = this.#risks.filter((_, index) => isUnsafe[index]);
    if (refused.length === 0) return;
    const changes = refused.map(([, risk]) => risk.cure).join(" and ");
    throw this.#error(
      `this server can lose acknowledged writes, which would repeat IDs; it needs ${changes}, ` +
        `or accept the risk with acceptLoss: ${JSON.stringify(refused.map(([name]) => name))}`,
      true,
    );
  }

  #error(problem: string, isLasting: boolean, cause?: unknown): TickflakeError {
    const retryAfterMs = isLasting ? undefined : SECOND;
    return new TickflakeError("Store", `${this.#driver.name}: ${problem}`, { retryAfterMs, cause });
  }
}

function quotesConnectionString(error: unknown): boolean {
  // An invalid URL is in its error's `input`.
  if (CONNECTION_STRING.test(`${String(error)} ${String(propertyOf(error, "input"))}`)) return true;
  const inner: unknown[] = error instanceof AggregateError ? error.errors : [propertyOf(error, "cause")];
  return inner.some((cause) => cause instanceof Error && quotesConnectionString(cause));
}

/** A property of whatever a driver threw. */
export function propertyOf(error: unknown, name: string): unknown {
  return (error as Record<string, unknown> | null | undefined)?.[name];
}
