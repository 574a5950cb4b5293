import { checkInteger, checkName, checkOptions } from "./checks.js";
import { Engine } from "./engine.js";
import { invalid, type TickflakeError } from "./error.js";
import { Keeper } from "./keeper.js";
import { type Layout, toLayout } from "./layout.js";
import { LONGEST_CALL, Namespace, type Settings } from "./protocol/namespace.js";
import { Protocol } from "./protocol/protocol.js";
import { type IdSource, MOST_IDS_PER_CALL } from "./source.js";
import type { Store } from "./stores/store.js";
import { formatTime, SECOND, YEAR } from "./time.js";
import { WaitQueue } from "./wait-queue.js";

/** The options that `Generator.open` and `init` share. */
export interface NamespaceOptions {
  /** `postgres(pool)` or `mysql(pool)`. */
  store: Store;
  /** Default: `default`. */
  namespace?: string | undefined;
  /** Default: the namespace's, or `snowflake` for a new one. One that differs from the namespace's is refused. */
  layout?: Layout | string | undefined;
  /** The node numbers to use, such as `7`, `"0-511"` or `"0-3,8"`. Default: all. */
  nodes?: number | string | undefined;
  /** How far ahead ticks are reserved, and so how long an outage can be. Default: the namespace's, or 3 minutes. */
  windowMs?: number | undefined;
}

export interface GeneratorOptions extends NamespaceOptions {
  /** How long an awaited call may wait. Default: 1000, or two ticks. */
  maxWaitMs?: number | undefined;
  /**
   * How long `open` may take in all, and a call may wait for the store after a pause. With 0, `open` tries once, for up
   * to 5 seconds. Default: 10,000.
   */
  claimWaitMs?: number | undefined;
  /** Start a quiet tick's sequence at random, so that `id % N` is even. */
  spread?: boolean | undefined;
  /** Hears of clock faults, failed renewals and lost writes. Default: `console.warn`. */
  onWarning?: ((message: string) => void) | undefined;
}

export interface GeneratorStatus {
  /** Whether IDs can be issued now. Waiting for the next tick still counts as ready. */
  ready: boolean;
  /** Why it is not ready, or why its last claim or renewal failed. */
  problem: TickflakeError | undefined;
  /** The node number in use, if it is ready. */
  node: number | undefined;
  /** How long it can go on without the store. */
  windowLeftMs: number;
}

export const NAMESPACE_OPTIONS = ["store", "namespace", "layout", "nodes", "windowMs"] as const;
const SHORTEST_WINDOW = 100;

/**
 * Makes IDs locally, inside windows of time that it reserves in the database. Open one in each process or worker
 * thread, and share it there.
 */
export class Generator implements IdSource {
  readonly layout: Layout;
  readonly #protocol: Protocol;
  readonly #engine: Engine;
  readonly #keeper: Keeper;
  readonly #queue = new WaitQueue();
  readonly #maxWaitMs: number;
  readonly #claimWaitMs: number;
  /** A renewal is due, so the next awaited call lets the event loop turn. */
  #owesTurn = false;
  #closing: Promise<void> | undefined;

  /** Resolves once it holds a node number. The namespace must exist: see `init`. */
  static async open(options: GeneratorOptions): Promise<Generator> {
    checkOptions(options, [...NAMESPACE_OPTIONS, "maxWaitMs", "claimWaitMs", "spread", "onWarning"]);
    const settings = checkSettings(options);
    const { onWarning = (message) => console.warn(`tickflake: ${message}`) } = options;
    if (typeof onWarning !== "function") throw invalid("onWarning must be a function");
    if (typeof (options.spread ?? false) !== "boolean") throw invalid("spread must be true or false");
    // Later, so that a handler that throws or asks for an ID cannot disturb the generator.
    const warn = (message: string): void => queueMicrotask(() => onWarning(message));

    const claimWaitMs = checkInteger("claimWaitMs", options.claimWaitMs ?? 10 * SECOND, 0, YEAR);
    // With no wait, the one try still needs time.
    const limitMs = claimWaitMs || LONGEST_CALL;
    const deadline = performance.now() + limitMs;

    const namespace = await Namespace.join(settings, Math.min(limitMs, LONGEST_CALL));
    checkUsable(namespace.layout);
    const generator = new Generator(settings.store, namespace, options, claimWaitMs, warn);
    try {
      await generator.#keeper.claim(deadline, claimWaitMs > 0, () => generator.#obstacle());
    } catch (error) {
      await generator.close();
      throw error;
    }
    generator.#keeper.start(generator.#queue.wake);
    riskWarnings(namespace, claimWaitMs).forEach(warn);
    return generator;
  }

  private constructor(
    store: Store,
    namespace: Namespace,
    options: GeneratorOptions,
    claimWaitMs: number,
    warn: (message: string) => void,
  ) {
    this.layout = namespace.layout;
    const usualWaitMs = Math.min(Math.max(SECOND, 2 * this.layout.tickMs), YEAR);
    this.#maxWaitMs = checkInteger("maxWaitMs", options.maxWaitMs ?? usualWaitMs, 0, YEAR);
    this.#claimWaitMs = claimWaitMs;
    const { performance } = globalThis;
    this.#protocol = new Protocol(
      store,
      namespace,
      { wall: () => Date.now(), monotonic: () => performance.now() },
      warn,
    );
    this.#keeper = new Keeper(this.#protocol, warn);
    this.#engine = new Engine(this.#protocol, options.spread ?? false, () => {
      this.#owesTurn = true;
      this.#keeper.hurry();
    });
  }

  /**
   * The next ID, which is above all earlier ones of its shard. It throws a retryable error if the present tick is
   * used up, or is not yet reserved.
   *
   * @param shard Needed exactly when the layout has a `shard` field.
   */
  nextId(shard?: number): bigint {
    const id = this.#engine.draw(Date.now(), shard);
    if (id === undefined) throw this.#engine.explain();
    return id;
  }

  async nextIdAsync(shard?: number): Promise<bigint> {
    return this.#drawUnlessQueued(shard) ?? this.#wait(shard);
  }

  async nextIdsAsync(count: number, shard?: number): Promise<bigint[]> {
    checkInteger("count", count, 0, MOST_IDS_PER_CALL);
    const ids: bigint[] = [];
    while (ids.length < count) ids.push(this.#drawUnlessQueued(shard) ?? (await this.#wait(shard)));
    return ids;
  }

  /** For a health check. It does no I/O. */
  status(): GeneratorStatus {
    const obstacle = this.#obstacle();
    const { timeline, trouble, window } = this.#protocol;
    if (obstacle !== undefined) return { ready: false, problem: obstacle, node: undefined, windowLeftMs: 0 };
    const windowLeftMs = Math.max(Math.floor(this.layout.startOf(window.end) - timeline.time), 0);
    return { ready: true, problem: trouble, node: window.node, windowLeftMs };
  }

  /**
   * Stops issuing, and frees the node number. Await it before you end the pool. It takes at most 3 seconds, and
   * warns if the number could not be freed.
   */
  close(): Promise<void> {
    this.#engine.close();
    this.#queue.wake();
    return (this.#closing ??= this.#keeper.close());
  }

  #obstacle(): TickflakeError | undefined {
    this.#protocol.now();
    return this.#engine.obstacle();
  }

  #drawUnlessQueued(shard: number | undefined): bigint | undefined {
    return this.#owesTurn || this.#queue.size > 0 ? undefined : this.#engine.draw(Date.now(), shard);
  }

  #wait(shard: number | undefined): Promise<bigint> {
    return this.#queue.wait((waitedMs) => {
      const id = this.#engine.draw(Date.now(), shard);
      this.#owesTurn = false;
      if (id !== undefined) return id;
      const error = this.#engine.explain();
      // Nothing could be renewed during a pause, and the connections may be gone, so it waits as a start does.
      const isWaking = this.#maxWaitMs > 0 && this.#keeper.sincePause() < this.#claimWaitMs;
      const isPatient = waitedMs < Math.max(this.#maxWaitMs, isWaking ? this.#claimWaitMs : 0);
      if (error.retryAfterMs === undefined || !isPatient) throw error;
      return error.retryAfterMs;
    });
  }
}

export function checkSettings({ store, namespace = "default", layout, nodes, windowMs }: NamespaceOptions): Settings {
  if (typeof (store as Partial<Store> | undefined)?.swap !== "function") {
    throw invalid("store must be postgres(pool) or mysql(pool), both from this package");
  }
  return {
    store,
    namespace: checkName(namespace),
    layout: layout === undefined ? undefined : toLayout(layout),
    nodes,
    windowMs: windowMs === undefined ? undefined : checkInteger("windowMs", windowMs, SHORTEST_WINDOW, YEAR),
  };
}

export function checkUsable(layout: Layout): void {
  if (Date.now() >= layout.startOf(layout.endTick)) throw layout.ended();
  if (Date.now() < layout.epochMs) {
    throw invalid(`epoch ${formatTime(layout.epochMs)} is in the future; choose an earlier one, or correct the clock`);
  }
}

function riskWarnings(namespace: Namespace, claimWaitMs: number): string[] {
  const { layout } = namespace;
  const warnings = [];
  const windowMs = namespace.longestWindow() * layout.tickMs;
  if (namespace.allowedNodes().size === 1 && windowMs > claimWaitMs) {
    warnings.push(
      `this generator has no spare node number: if it is killed, a restart fails for up to ${windowMs} ms; ` +
        "lower windowMs, or raise claimWaitMs",
    );
  }
  const end = layout.startOf(layout.endTick);
  if (end - Date.now() < YEAR) warnings.push(`this layout ends at ${formatTime(end)}; move to a longer one`);
  return warnings;
}
