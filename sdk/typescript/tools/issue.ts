// Writes IDs to stdout, one a line, as spec/issue.md describes.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Client, Generator, type IdSource, mysql, postgres, type Store, TickflakeError } from "tickflake";

const IDS_PER_WRITE = 1024;
const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000 };

const { env } = process;
let isStopping = false;

async function openStore(url: string): Promise<Store> {
  if (url.startsWith("mysql:")) {
    const { createPool } = await import("mysql2/promise");
    return mysql(createPool({ uri: url, connectionLimit: 2, connectTimeout: 2000 }));
  }
  const { Pool } = await import("pg");
  const pool = new Pool({ connectionString: url, max: 2, connectionTimeoutMillis: 2000, allowExitOnIdle: true });
  return postgres(pool.on("error", (error) => console.error(error.message)));
}

function parseWindow(text: string): number {
  const [, count, unit = ""] = /^(\d+)(ms|s|m)$/.exec(text) ?? [];
  return Number(count) * (UNITS[unit] ?? NaN);
}

async function opener(): Promise<() => Promise<IdSource>> {
  const urls = env.TICKFLAKE_SERVER;
  if (urls) return () => Client.open({ urls, token: env.TICKFLAKE_TOKEN || undefined });
  if (!env.TICKFLAKE_STORE) throw new Error("set TICKFLAKE_STORE or TICKFLAKE_SERVER");
  const store = await openStore(env.TICKFLAKE_STORE);
  const windowMs = env.TICKFLAKE_WINDOW ? parseWindow(env.TICKFLAKE_WINDOW) : undefined;
  // Short, since a signal is heeded only between tries.
  return () => Generator.open({ store, namespace: env.TICKFLAKE_NAMESPACE || undefined, windowMs, claimWaitMs: 5000 });
}

/** Returns nothing after a retryable error, and a pause. */
async function attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof TickflakeError && error.retryable)) throw error;
    console.error(error.message);
    return sleep(50, undefined);
  }
}

async function main(): Promise<void> {
  let left = Number(parseArgs({ options: { n: { type: "string", short: "n" } } }).values.n);
  if (!Number.isSafeInteger(left) || left < 0) throw new Error("usage: issue -n COUNT");
  const stop = (): void => void (isStopping = true);
  process.on("SIGTERM", stop);
  process.stdout.on("error", stop);

  const open = await opener();
  let source: IdSource | undefined;
  try {
    while (!isStopping && (source === undefined || left > 0)) {
      const opened = (source ??= await attempt(open));
      const ids = opened && (await attempt(() => opened.nextIdsAsync(Math.min(left, IDS_PER_WRITE))));
      if (!ids?.length) continue;
      left -= ids.length;
      if (!process.stdout.write(`${ids.join("\n")}\n`)) await once(process.stdout, "drain").catch(stop);
    }
  } finally {
    await source?.close();
  }
  await new Promise((resolve) => process.stdout.write("", resolve));
}

try {
  await main();
  // A mysql2 pool would keep the process alive.
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
