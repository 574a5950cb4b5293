// What a generator must do on every real database.

import assert from "node:assert/strict";
import { it, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import {
  Generator,
  type GeneratorOptions,
  init,
  type InitOptions,
  Layout,
  type Store,
  type TickflakeError,
} from "tickflake";
import { openPool } from "./pools.js";
import { startProxy } from "./proxy.js";
import {
  assertDistinct,
  assertIncreasing,
  blockEventLoop,
  eventually,
  idsIn,
  PACKAGE,
  run,
  tickflake,
} from "./servers.js";

/** Long enough for a loaded machine. */
const PATIENT = { maxWaitMs: 60_000, claimWaitMs: 60_000 };
let namespaces = 0;

/** A new namespace and a pool. Whatever it opens is closed when the test ends. */
export async function setUp(t: TestContext, url: string, settings: Partial<InitOptions> = {}, poolSize = 2) {
  const pool = openPool(url, poolSize);
  const namespace = `test-${namespaces++}`;
  const generators: Generator[] = [];
  const warnings: string[] = [];
  t.after(async () => {
    await Promise.all(generators.map((generator) => generator.close()));
    await pool.end();
  });
  await eventually(() => init({ store: pool.store, namespace, ...settings }));
  const get = (name: string) => eventually(() => pool.store.get(namespace, name, 5000));
  return {
    pool,
    namespace,
    warnings,
    get,
    bound: async (node = 0) => (JSON.parse((await get(`node-${node}`)) ?? "{}") as { bound: number }).bound,
    put: (name: string, value: string) =>
      eventually(async () => assert.ok(await pool.store.swap(namespace, name, await get(name), value, 5000))),
    open: async (options: Partial<GeneratorOptions> = {}) => {
      const onWarning = (message: string) => warnings.push(message);
      const generator = await Generator.open({ store: pool.store, namespace, onWarning, ...PATIENT, ...options });
      generators.push(generator);
      return generator;
    },
  };
}

function tickOf(id: bigint): number {
  return Number(id >> 22n);
}

/** Another connection sees a bound above the ID. */
export async function assertCommitted(url: string, namespace: string, id: bigint): Promise<void> {
  const other = openPool(url);
  const text = await other.store
    .get(namespace, `node-${new Layout().decode(id).node}`, 30_000)
    .finally(() => other.end());
  assert.ok((JSON.parse(text ?? "{}") as { bound: number }).bound > tickOf(id));
}

export async function checkWorkers(t: TestContext, url: string, kind: "cluster" | "worker_threads"): Promise<void> {
  const { namespace } = await setUp(t, url, { nodes: "0-1" });
  const ids = idsIn(await run("node", ["build/test/programs/draw.js", kind, url, namespace]));
  assert.equal(ids.length, 90_000);
  assertDistinct(ids);
}

export function generatorSuite(url: string): void {
  it("creates the table and a namespace once, which the Rust build reads", async (t) => {
    const pool = openPool(url);
    t.after(() => pool.end());
    const { store } = pool;
    await assert.rejects(Generator.open({ store }), { kind: "Namespace", retryable: false, message: /call init\(\)/ });
    const settings = { store, layout: "twitter", nodes: "4-9", windowMs: 30_000 };
    const created = await Promise.all([init(settings), init(settings)]);
    assert.deepEqual(created.sort(), [false, true]);
    for (const other of [{ layout: "discord" }, { nodes: "4-8" }, { windowMs: 1000 }, { maxSkewMs: 1 }]) {
      await assert.rejects(init({ store, ...other }), { kind: "Namespace", retryable: false });
    }
    const [id = 0n] = idsIn(await tickflake("new", "--store", url));
    const { time, node } = new Layout("twitter").decode(id);
    assert.ok(Math.abs(time.getTime() - Date.now()) < 600_000 && node >= 4 && node <= 9);
  });

  it("swaps only from the exact text", async (t) => {
    const { pool, namespace } = await setUp(t, url);
    const swap = (expected: string | undefined, value: string) =>
      pool.store.swap(namespace, "x", expected, value, 30_000);
    const text = "é'\\\"?$1 😀a\n";
    assert.equal(await swap("", text), false);
    assert.equal(await swap(undefined, text), true);
    for (const stale of [undefined, "", `${text} `, text.trim(), text.toUpperCase()])
      assert.equal(await swap(stale, "b"), false);
    assert.equal(await pool.store.get(namespace, "x", 30_000), text);
    const racers = await Promise.all(["b", "c", "d", "e"].map((value) => swap(text, value)));
    assert.equal(racers.filter(Boolean).length, 1);
  });

  it("shares two node numbers with Rust generators, and repeats nothing", async () => {
    await tickflake("init", "--store", url, "--namespace", "mixed", "--nodes", "0-1", "--window", "1s");
    const env = { TICKFLAKE_STORE: url, TICKFLAKE_NAMESPACE: "mixed" };
    const ours = () => run(`${PACKAGE}issue`, ["-n", "100000"], env);
    const theirs = () =>
      tickflake(
        "new",
        "-n",
        "100000",
        "--store",
        url,
        "--namespace",
        "mixed",
        "--claim-wait",
        "1m",
        "--max-wait",
        "1m",
      );
    const twice = async (issue: () => Promise<string>) => idsIn((await issue()) + (await issue()));
    const streams = await Promise.all([ours, ours, theirs, theirs].map(twice));
    assert.deepEqual(
      streams.map((ids) => ids.length),
      [200_000, 200_000, 200_000, 200_000],
    );
    assertDistinct(streams.flat());
  });

  it("renews while idle, and frees its number on closing", async (t) => {
    const { open, bound } = await setUp(t, url, { nodes: 0, windowMs: 900 });
    const generator = await open();
    const first = await generator.nextIdAsync();
    await eventually(async () => assert.ok((await bound()) > tickOf(first) + 2000));
    const last = await eventually(() => generator.nextId());
    await generator.close();
    assert.throws(() => generator.nextId(), { kind: "Closed", retryable: false });
    await assert.rejects(generator.nextIdAsync(), { kind: "Closed" });
    const released = await bound();
    assert.ok(released > tickOf(last) && released <= Date.now() - generator.layout.epochMs + 1);
  });

  it("issues nothing after the event loop was blocked past the window, until it has another", async (t) => {
    const { open, namespace } = await setUp(t, url, { nodes: 0, windowMs: 500 });
    const generator = await open({ maxWaitMs: 1 });
    const before = await eventually(() => generator.nextIdsAsync(1000));
    blockEventLoop(2500);
    const wokeAt = Date.now();
    assert.throws(() => generator.nextId(), { retryable: true });
    assert.equal(generator.status().ready, false);
    const after = await generator.nextIdAsync();
    assert.ok(generator.layout.decode(after).time.getTime() >= wokeAt);
    assertIncreasing([...before, after]);
    await assertCommitted(url, namespace, after);
  });

  it("lets renewals through a loop of awaited calls", async (t) => {
    const { open } = await setUp(t, url, { layout: "time:41,sequence:22" });
    const generator = await open();
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    // The first renewal is due after 2 s, when most of the window is left.
    blockEventLoop(2100);
    for (let call = 0; call < 2; call++) await generator.nextIdAsync();
    assert.ok(hasTurned);
  });

  it("throws when a tick is used up, and serves waiting calls in order", async (t) => {
    const { open } = await setUp(t, url, { layout: "time:41,sequence:2,node:4,tick=20ms" });
    const generator = await open();
    assert.throws(() => Array.from({ length: 1e5 }, () => generator.nextId()), {
      kind: "TickExhausted",
      retryable: true,
    });
    assertIncreasing(await Promise.all(Array.from({ length: 50 }, () => generator.nextIdAsync())));
  });

  it("spreads the first sequence of quiet ticks, and takes shards", async (t) => {
    const { open } = await setUp(t, url, { layout: "instagram" });
    const generator = await open({ spread: true });
    const remainders = new Set<bigint>();
    while (remainders.size < 4) remainders.add((await generator.nextIdAsync(7).finally(() => sleep(2))) % 4n);
    assert.equal(generator.layout.decode(await generator.nextIdAsync(8191)).fields.shard, 8191);
    await assert.rejects(generator.nextIdAsync(), { kind: "InvalidInput" });
  });

  it("starts above an earlier generator's IDs", async (t) => {
    const { open, pool, namespace } = await setUp(t, url);
    const above = new Layout().compose(Date.now() + 700, { node: 1023 });
    await init({ store: pool.store, namespace, above });
    assert.ok((await (await open()).nextIdAsync()) > above);
    await assert.rejects(init({ store: pool.store, namespace, above: 1n << 62n }), { message: /would sort below/ });
  });

  it("finds the last free number in a crowd, and names a holder when there is none", async (t) => {
    const { open, put } = await setUp(t, url, { nodes: "0-39" });
    const held = { format: 1, bound: 2 ** 40, holder: { host: "web-1", pid: 7 }, written_ms: 0, nonce: "" };
    for (let node = 0; node < 40; node++) if (node !== 17) await put(`node-${node}`, JSON.stringify(held));
    const generator = await open();
    assert.equal(generator.layout.decode(await generator.nextIdAsync()).node, 17);
    await assert.rejects(open({ nodes: "0-16", claimWaitMs: 0 }), {
      kind: "NoFreeNode",
      retryable: true,
      message: /web-1/,
    });
  });

  it("neither joins, commits nor rolls back a transaction that was left open in the pool", async (t) => {
    const { open, pool, namespace } = await setUp(t, url);
    const other = openPool(url);
    t.after(() => other.end());
    await other.sql("CREATE TABLE leaked (id BIGINT)");
    const leaked = await pool.borrow();
    await leaked.sql("BEGIN");
    await leaked.sql("INSERT INTO leaked VALUES (1)");
    leaked.release();
    const generator = await open();
    await assertCommitted(url, namespace, await generator.nextIdAsync());
    await generator.close();
    assert.equal((await other.sql("SELECT * FROM leaked")).length, 0);
    for (const connection of [await pool.borrow(), await pool.borrow()]) {
      await connection.sql("COMMIT").finally(() => connection.release());
    }
    assert.equal((await other.sql("SELECT * FROM leaked")).length, 1);
  });

  it("refuses a pool whose every connection is inside a transaction, even a failed one", async (t) => {
    const { open, pool } = await setUp(t, url, {}, 1);
    const leaked = await pool.borrow();
    await leaked.sql("BEGIN");
    await assert.rejects(leaked.sql("SELECT absent"));
    leaked.release();
    await assert.rejects(open(), { kind: "Store", retryable: true, message: /inside a transaction/ });
    await pool.sql("ROLLBACK");
    assert.equal((await open()).status().ready, true);
  });

  const isolation = "TRANSACTION ISOLATION LEVEL REPEATABLE READ";
  const isMysql = url.startsWith("mysql:");
  for (const [state, statement] of Object.entries({
    "an old snapshot": isMysql ? "BEGIN" : `START ${isolation}`,
    "other defaults for transactions": isMysql ? "SET autocommit = 0" : `SET SESSION CHARACTERISTICS AS ${isolation}`,
  })) {
    it(`sees a fence through a pool that has ${state}`, async (t) => {
      const { open, pool, namespace } = await setUp(t, url);
      const leaked = await pool.borrow();
      await leaked.sql(statement);
      await leaked.sql("SELECT count(*) FROM tickflake_records");
      leaked.release();
      await tickflake("fence", "--store", url, "--namespace", namespace);
      await assert.rejects(open({ claimWaitMs: 0 }), { kind: "NotReady", message: /issues nothing before/ });
    });
  }

  for (const [call, text] of Object.entries({
    "first read": "FROM tickflake_records",
    "reading of the clock": isMysql ? "UTC_TIMESTAMP" : "clock_timestamp",
    claim: "INSERT INTO",
  })) {
    it(`gives up opening after claimWaitMs when the ${call} hangs`, async (t) => {
      const proxy = await startProxy(url);
      t.after(() => proxy.stop());
      const { open } = await setUp(t, proxy.url);
      proxy.hangAt(text);
      // Timers fire in order however busy the machine is. This one is due before the time-out of a call or a close.
      const late = sleep(2500, "still opening", { ref: false });
      await assert.rejects(Promise.race([open({ claimWaitMs: 500 }), late]), { kind: "Store", retryable: true });
    });
  }

  it("fails, and recovers, when the pool is exhausted", async (t) => {
    const { open, pool } = await setUp(t, url, { windowMs: 600 }, 1);
    const generator = await open({ maxWaitMs: 100, claimWaitMs: 10_000 });
    const hog = await pool.borrow();
    const starved = { kind: "Store", retryable: true, message: /pool gave no connection/ };
    await eventually(() => assert.rejects(generator.nextIdAsync(), starved)).finally(() => hog.release());
    await eventually(() => generator.nextId());
  });

  it("fails once its window ends without the database, and recovers unaided", async (t) => {
    const proxy = await startProxy(url);
    const { open, warnings } = await setUp(t, proxy.url, { windowMs: 600 });
    t.after(() => proxy.stop());
    const generator = await open({ maxWaitMs: 100, claimWaitMs: 10_000 });
    const before = await eventually(() => generator.nextId());
    proxy.setDown(true);
    await eventually(() => assert.rejects(generator.nextIdAsync(), { kind: "Store", retryable: true }));
    await assert.rejects(open(), { kind: "Store", retryable: true });
    assert.notEqual(warnings.length, 0);
    proxy.setDown(false);
    assertIncreasing([before, await eventually(() => generator.nextId())]);
  });

  it("outlasts a freeze during which its connections were dropped in silence", async (t) => {
    const proxy = await startProxy(url);
    const { open } = await setUp(t, proxy.url, { windowMs: 600 }, 1);
    t.after(() => proxy.stop());
    const generator = await open({ maxWaitMs: 1 });
    proxy.forgetConnections();
    blockEventLoop(2000);
    const wokeAt = Date.now();
    assert.ok(generator.layout.decode(await generator.nextIdAsync()).time.getTime() >= wokeAt);
  });

  it("fences when the database loses its write, and Rust heeds the fence", async (t) => {
    const { open, pool, namespace, warnings } = await setUp(t, url, { nodes: "0-1" });
    const generator = await open();
    await generator.nextIdAsync();
    await pool.sql(`DELETE FROM tickflake_records WHERE namespace = '${namespace}' AND name <> 'namespace'`);
    await eventually(() => assert.match(warnings.join(), /lost an acknowledged write.*fenced namespace/));
    await assert.rejects(
      tickflake("new", "--store", url, "--namespace", namespace, "--claim-wait", "1s"),
      /issues nothing before/,
    );
    await assert.rejects(open({ claimWaitMs: 0 }), { kind: "NotReady", retryable: true });
  });

  it("says what is wrong with settings and records, and that a retry will not help", async (t) => {
    const { open, put, get } = await setUp(t, url, { nodes: "0-3", windowMs: 5000 });
    const refuses = (options: object, kind: string, message: RegExp) =>
      assert.rejects(open(options), { name: "TickflakeError", kind, message, retryable: false });
    await refuses({ layout: "twitter" }, "Namespace", /could collide/);
    await refuses({ windowMs: 6000 }, "Namespace", /init --update/);
    await refuses({ windowMs: "3m" }, "InvalidInput", /windowMs is "3m"/);
    await refuses({ window: 1000 }, "InvalidInput", /not an option/);
    await refuses({ nodes: "7-8" }, "InvalidInput", /allows nodes 0-3/);
    await refuses({ nodes: "3-1" }, "InvalidInput", /give numbers or ranges/);
    await refuses({ namespace: "a'; --" }, "InvalidInput", /not a valid name/);
    await refuses({ store: {} as Store }, "InvalidInput", /postgres\(pool\)/);
    await put("node-2", '{"é\\');
    await refuses({ nodes: 2 }, "Corrupt", /node 2 .* damaged.*tickflake mend/);
    const holder = { host: "", pid: 0 };
    await put("node-3", JSON.stringify({ format: 1, bound: 0, holder, written_ms: 0, nonce: "", reserved: {} }));
    await refuses({ nodes: 3 }, "Namespace", /node 3 is reserved/);
    await put("namespace", (await get("namespace"))?.replace('"format":1', '"format":2') ?? "");
    await refuses({}, "Corrupt", /upgrade tickflake/);
  });

  it("does not retry a refused login, or show the password", async (t) => {
    const pool = openPool(url.replace(/\/\/[^@]*@/, "//nobody:hunter2@"));
    t.after(() => pool.end());
    await assert.rejects(Generator.open({ store: pool.store }), {
      kind: "Store",
      retryable: false,
      message: /^(?!.*hunter2)/,
    });
  });

  it("hides a misplaced password that the server quotes", async (t) => {
    for (const mistake of ["&password=hunter2", "postgres://app:hunter2@db/app"]) {
      const pool = openPool(url + mistake);
      t.after(() => pool.end());
      await assert.rejects(Generator.open({ store: pool.store }), (error: TickflakeError) => {
        assert.doesNotMatch(inspect(error), /hunter2/);
        return error.kind === "Store" && !error.retryable;
      });
    }
  });
}
