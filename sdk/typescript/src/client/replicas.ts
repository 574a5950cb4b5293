// Requests to whichever replica of the service works.

import { ERROR_KINDS, invalid, reasonOf, TickflakeError } from "../error.js";
import { Layout } from "../layout.js";
import { SECOND } from "../time.js";

export interface ReplicaOptions {
  urls: string | readonly string[];
  token: string | undefined;
  layout: Layout | undefined;
  timeoutMs: number;
  fetch: typeof fetch;
}

/** Every replica would give the same answer. */
const FINAL_KINDS = ["InvalidInput", "NotFound", "Overflow"];

export class Replicas {
  readonly #options: ReplicaOptions;
  /** The first is the one in use, and stays so until it fails. */
  readonly #urls: string[];
  readonly #headers: Record<string, string> = {};
  #layout: Layout | undefined;
  #isFirstChecked = false;
  #request: AbortController | undefined;
  #isClosed = false;

  constructor(options: ReplicaOptions) {
    const { urls, token } = options;
    this.#options = options;
    this.#layout = options.layout;
    const list: unknown = typeof urls === "string" ? urls.split(",") : urls;
    if (!Array.isArray(list) || list.length === 0) throw invalid("give the URL of at least one tickflake server");
    this.#urls = list.map(checkUrl);
    this.#urls.push(...this.#urls.splice(0, Math.floor(Math.random() * list.length)));
    if (token !== undefined) {
      // fetch would put a token that it refuses in its message.
      if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
        throw invalid("the token must be one word of printable ASCII");
      }
      this.#headers.authorization = `Bearer ${token.trim()}`;
    }
  }

  /** Tries each replica once. One call may be under way at a time. */
  async fetchIds(path: string, count: number): Promise<{ ids: string[]; layout: Layout }> {
    const failures: TickflakeError[] = [];
    for (const url of [...this.#urls]) {
      try {
        return await this.#ask(url, path, count);
      } catch (cause) {
        const known = cause instanceof TickflakeError ? cause : undefined;
        const retryAfterMs = known ? known.retryAfterMs : /certificate/i.test(reasonOf(cause)) ? undefined : SECOND;
        const message = `${url}: ${known?.message ?? reasonOf(cause)}`;
        const failure = new TickflakeError(known?.kind ?? "Service", message, { retryAfterMs, cause });
        if (FINAL_KINDS.includes(failure.kind) || this.#isClosed) throw failure;
        failures.push(failure);
        this.#urls.push(...this.#urls.splice(0, 1));
        this.#isFirstChecked = false;
      }
    }
    throw combined(failures);
  }

  close(): void {
    this.#isClosed = true;
    this.#request?.abort();
  }

  async #ask(url: string, path: string, count: number): Promise<{ ids: string[]; layout: Layout }> {
    const request = (this.#request = new AbortController());
    // A replica that hangs must leave time for the others, or for another try.
    const shareMs = Math.ceil(this.#options.timeoutMs / Math.max(this.#urls.length, 2));
    const timer = setTimeout(() => request.abort(new Error(`no answer within ${shareMs} ms`)), shareMs);
    try {
      const layout = (this.#isFirstChecked && this.#layout) || (await this.#checkLayout(url, request.signal));
      // A POST, since a cache or a framework could answer two GETs with the same IDs.
      const ids = (await this.#send("POST", `${url}${path}count=${count}`, "text/plain", request.signal)).split("\n");
      if (ids.pop() !== "" || ids.length !== count || !ids.every(isNextId)) throw notTickflake();
      return { ids, layout };
    } finally {
      clearTimeout(timer);
    }
  }

  /** A server with another layout is no replica, and its IDs could collide. */
  async #checkLayout(url: string, signal: AbortSignal): Promise<Layout> {
    const { layout: text } = parseObject(await this.#send("GET", `${url}/v1/layout`, "application/json", signal));
    if (typeof text !== "string") throw notTickflake();
    const layout = readLayout(text);
    this.#layout ??= layout;
    if (!layout.makesSameIds(this.#layout)) {
      const message = `it has layout ${text}, and this client has ${String(this.#layout)}`;
      throw new TickflakeError("Namespace", `${message}; list only replicas of one namespace`);
    }
    this.#isFirstChecked = true;
    return this.#layout;
  }

  async #send(method: string, url: string, accept: string, signal: AbortSignal): Promise<string> {
    const { fetch } = this.#options;
    const headers = { ...this.#headers, accept };
    const request = { method, headers, signal, redirect: "manual", cache: "no-store" } as const;
    // The application's own fetch may not heed the signal.
    const aborted = new Promise<never>((_, reject) =>
      signal.addEventListener("abort", () => reject(signal.reason as Error)),
    );
    const response = await Promise.race([fetch(url, request), aborted]);
    const text = await Promise.race([response.text(), aborted]);
    if (response.ok) return text;

    const { kind, detail, transient } = parseObject(text);
    const retryAfterMs = (Number(response.headers.get("retry-after")) || 1) * SECOND;
    if (typeof detail === "string" && typeof transient === "boolean") {
      const knownKind = ERROR_KINDS.find((known) => known === kind) ?? "Service";
      throw new TickflakeError(knownKind, detail, transient ? { retryAfterMs } : {});
    }
    // From a proxy, or from something else altogether.
    const mayPass = response.status >= 500 || response.status === 408 || response.status === 429;
    throw new TickflakeError("Service", `it answered with status ${response.status}`, mayPass ? { retryAfterMs } : {});
  }
}

/** The message leaves the URL out, since it may hold a password. */
function checkUrl(text: unknown): string {
  const url = URL.canParse(String(text)) ? new URL(String(text)) : undefined;
  // A password with a slash in it ends up in the path, so an @ is refused anywhere.
  if (!url || !/^https?:$/.test(url.protocol) || url.href.includes("@") || url.search || url.hash) {
    throw invalid("a server's URL must be http://HOST:PORT or https://HOST:PORT, with no password or query");
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}

/** IDs ascend, so none is there twice. They are compared as text, since most are never used when a client is idle. */
function isNextId(id: string, index: number, ids: string[]): boolean {
  const last = index === 0 ? "" : (ids[index - 1] as string);
  return /^(?:0|[1-9]\d{0,18})$/.test(id) && (id.length === last.length ? id > last : id.length > last.length);
}

/** It is the replica's fault and not the caller's, so the next replica must be tried. */
function readLayout(text: string): Layout {
  try {
    return new Layout(text);
  } catch (error) {
    throw new TickflakeError("Service", `its layout cannot be read (${reasonOf(error)}); upgrade this client`);
  }
}

function parseObject(text: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(text) as object) };
  } catch {
    return {};
  }
}

function notTickflake(): TickflakeError {
  return new TickflakeError("Service", "its answer is not what was asked for; check that it is a tickflake server");
}

/** It has the replicas' kind if they agree on one, and is retryable if any of their errors is. */
function combined(failures: TickflakeError[]): TickflakeError {
  const kind = failures.map((failure) => failure.kind).reduce((a, b) => (a === b ? a : "Service"));
  const delays = failures.flatMap((failure) => failure.retryAfterMs ?? []);
  return new TickflakeError(kind, failures.map((failure) => failure.message).join("; and "), {
    retryAfterMs: delays.length > 0 ? Math.min(...delays) : undefined,
    cause: failures.at(-1)?.cause,
  });
}
