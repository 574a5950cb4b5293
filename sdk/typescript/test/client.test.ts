import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { it, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type ClientOptions } from "tickflake";
import {
  assertDistinct,
  assertIncreasing,
  blockEventLoop,
  eventually,
  idsIn,
  PACKAGE,
  run,
  startService,
  tickflake,
} from "./support/servers.js";

/** A directory store, from which replicas and clients can be started. */
function setUp(t: TestContext) {
  const directory = mkdtempSync(`${tmpdir()}/tickflake-`);
  const store = `file://${directory}/store`;
  const stops: (() => Promise<void>)[] = [];
  t.after(async () => {
    for (const stop of stops) await stop();
    rmSync(directory, { recursive: true });
  });
  const asked: string[] = [];
  const recording: typeof fetch = (url, request) => {
    asked.push(url as string);
    return fetch(url, request);
  };
  return {
    directory,
    store,
    asked,
    serve: async (...args: string[]) => {
      const service = await startService("--store", store, ...args);
      stops.push(() => service.stop());
      return service;
    },
    open: async (options: ClientOptions) => {
      const client = await Client.open({ timeoutMs: 60_000, fetch: recording, ...options });
      stops.unshift(() => client.close());
      return client;
    },
  };
}

async function impostor(t: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

it("prefetches increasing IDs, in few requests", async (t) => {
  const { serve, open, asked } = setUp(t);
  const client = await open({ urls: (await serve("--layout", "twitter")).url, maxAgeMs: 20_000 });
  assert.equal(client.layout.field("worker")?.bits, 5);
  assertIncreasing([client.nextId(), await client.nextIdAsync(), ...(await client.nextIdsAsync(100_000))]);
  assert.ok(asked.length < 500);
  assert.throws(() => Array.from({ length: 1e6 }, () => client.nextId()), { kind: "NotReady", retryable: true });
  assertIncreasing(await Promise.all(Array.from({ length: 5000 }, () => client.nextIdAsync())));
  await client.close();
  assert.throws(() => client.nextId(), { kind: "Closed" });
});

it("drops old IDs after a blocked event loop, and keeps fresh ones while idle", async (t) => {
  const { serve, open } = setUp(t);
  const client = await open({ urls: (await serve()).url, maxAgeMs: 400 });
  blockEventLoop(1000);
  const wokeAt = Date.now();
  assert.throws(() => client.nextId(), { kind: "NotReady", retryable: true });
  assert.ok(client.layout.decode(await client.nextIdAsync()).time.getTime() > wokeAt - 500);
  await eventually(async () => {
    await sleep(1000);
    client.nextId();
  });
});

for (const signal of ["SIGKILL", "SIGSTOP"] as const) {
  it(`fails no call when the replica in use gets ${signal}`, async (t) => {
    const { serve, open, asked } = setUp(t);
    const replicas = [await serve(), await serve()];
    const client = await open({ urls: replicas.map(({ url }) => url), timeoutMs: 12_000 });
    const before = await client.nextIdsAsync(20_000);
    const inUse = replicas.find(({ url }) => asked.at(-1)?.startsWith(`${url}/`));
    inUse?.child.kill(signal);
    const after = await client.nextIdsAsync(200_000);
    assertDistinct([...before, ...after]);
    assert.equal(new Set([before[0], after.at(-1)].map((id = 0n) => client.layout.decode(id).node)).size, 2);
  });
}

it("fails with a retryable error while every replica is down, and recovers", async (t) => {
  const { serve, open } = setUp(t);
  const first = await serve();
  const client = await eventually(() => open({ urls: first.url, timeoutMs: 1500 }));
  await first.stop();
  const down = { kind: "Service", retryable: true, message: /ECONNREFUSED/ };
  await eventually(() => assert.rejects(client.nextIdsAsync(10_000), down));
  await assert.rejects(open({ urls: first.url }), down);
  await eventually(() => serve("--listen", new URL(first.url).host));
  await eventually(() => client.nextId());
});

it("refuses a replica with another layout", async (t) => {
  const { serve, open } = setUp(t);
  const [right, wrong] = [await serve(), await serve("--layout", "discord", "--namespace", "other")];
  const client = await open({ urls: [right.url, wrong.url], layout: "snowflake", timeoutMs: 6000 });
  await right.stop();
  await assert.rejects(client.nextIdsAsync(10_000), { message: /list only replicas of one namespace/ });
});

it("issues shards and sequences", async (t) => {
  const { serve, open, store } = setUp(t);
  const { url: urls } = await serve("--layout", "instagram");
  const sharded = await open({ urls, shard: 12 });
  assert.equal(sharded.layout.decode(await sharded.nextIdAsync()).fields.shard, 12);
  await assert.rejects(open({ urls }), { kind: "InvalidInput", retryable: false });

  await assert.rejects(open({ urls, sequence: "orders" }), { kind: "NotFound", retryable: false });
  await tickflake("sequence", "orders", "-n", "0", "--start", "1000", "--store", store, "--layout", "instagram");
  const orders = await eventually(() => open({ urls, sequence: "orders", maxAgeMs: 100 }));
  const values = await orders.nextIdsAsync(50);
  await sleep(300);
  values.push(...(await orders.nextIdsAsync(50)));
  assert.deepEqual(
    values,
    Array.from({ length: 100 }, (_, index) => BigInt(1000 + index)),
  );
});

it("sends a token over TLS, and trusts only a known certificate", async (t) => {
  const { serve, open, directory } = setUp(t);
  const [cert, key, tokens] = [`${directory}/cert`, `${directory}/key`, `${directory}/tokens`];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ids".split(" ");
  const extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  await run("openssl", [...request, ...extensions, "-out", cert, "-keyout", key]);
  const token = "a-token-for-this-test-alone";
  writeFileSync(tokens, token);
  const { url } = await serve("--tls-cert", cert, "--tls-key", key, "--token-file", tokens);

  await assert.rejects(open({ urls: url, token }), { kind: "Service", retryable: false, message: /certificate/ });
  const issue = (token: string) =>
    run(`${PACKAGE}issue`, ["-n", "3"], { TICKFLAKE_SERVER: url, TICKFLAKE_TOKEN: token, NODE_EXTRA_CA_CERTS: cert });
  assert.equal(idsIn(await issue(token)).length, 3);
  await assert.rejects(issue("wrong"), { code: 1, stderr: /token/ });
});

it("uses nothing from a server that is not tickflake", async (t) => {
  const { open } = setUp(t);
  const layout = JSON.stringify({ layout: "snowflake" });
  const listeners: RequestListener[] = [
    (_, response) => response.end("<html>"),
    (_, response) => response.writeHead(302, { location: "/v1/layout" }).end(),
    ...["", "1", "1\n2\n", "-1\n"].map(
      (ids): RequestListener =>
        ({ method }, response) =>
          response.end(method === "GET" ? layout : ids),
    ),
    ({ method, url = "" }, response) =>
      response.end(method === "GET" ? layout : "7\n".repeat(Number(url.split("count=")[1]))),
  ];
  for (const listener of listeners) {
    await assert.rejects(open({ urls: await impostor(t, listener) }), { kind: "Service", retryable: false });
  }
});

it("goes on from a replica whose layout it cannot read", async (t) => {
  const { open, asked } = setUp(t);
  const listener: RequestListener = (_, response) => response.end(JSON.stringify({ layout: "of-a-later-release" }));
  const urls = [await impostor(t, listener), await impostor(t, listener)];
  await assert.rejects(open({ urls }), { kind: "Service", retryable: false, message: /cannot be read/ });
  assert.equal(new Set(asked).size, 2);
});

it("gives up on a silent replica through a fetch that drops the signal", { timeout: 60_000 }, async (t) => {
  const urls = await impostor(t, () => undefined);
  const opening = Client.open({ urls, timeoutMs: 100, fetch: (url) => fetch(url) });
  await assert.rejects(opening, { kind: "Service", retryable: true, message: /no answer within/ });
});

it("refuses bad options, and shows no secret", async () => {
  const urls = "http://127.0.0.1:1";
  const mistakes = [
    { urls: "localhost:7610" },
    { urls: [] },
    { urls: "http://u:hunter2@127.0.0.1:1" },
    // A slash in a password makes a path of the rest.
    { urls: "http://127.0.0.1:1/hunter2@127.0.0.1:1" },
    { urls, token: "hunter2\nx" },
    { urls, timeout: 5 },
    { urls, sequence: ".." },
  ];
  for (const options of mistakes) {
    await assert.rejects(Client.open(options), { kind: "InvalidInput", message: /^(?!.*hunter2)/s });
  }
});

it("never keeps the process alive", async (t) => {
  const { url } = await setUp(t).serve();
  const program = `import { Client } from "tickflake";
    const client = await Client.open({ urls: "${url}", timeoutMs: 60000 });
    console.log(String(await client.nextIdAsync()));`;
  assert.equal(idsIn(await run("node", ["--input-type=module", "-e", program])).length, 1);
});
