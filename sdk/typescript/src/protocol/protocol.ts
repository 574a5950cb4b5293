// Winning windows of ticks on a node number, as spec/protocol.md describes. Uniqueness rests on four rules:
//
// 1. Only an acknowledged swap grants a window, and only a tick in one is used.
// 2. A window starts at or above the bound that its swap replaces, unless that bound is our own unused write.
// 3. A renewal extends a window only if it starts exactly where the old one ended.
// 4. A release swaps from our own last write, after issuing has stopped, and frees no tick that was used.
//
// Time decides only what is asked for, and when. The exception is a store that has lost writes: a fence trusts clocks.

import { reasonOf, TickflakeError } from "../error.js";
import type { Layout } from "../layout.js";
import type { Store } from "../stores/store.js";
import { formatTime, SECOND } from "../time.js";
import { LONGEST_CALL, type Namespace } from "./namespace.js";
import { bindingFloor, NAMESPACE_RECORD, newNonce, type NodeRecord, parseNode, toText } from "./records.js";
import { Search } from "./search.js";
import { type Clocks, Timeline } from "./timeline.js";

/** A crash loop ties up node numbers for no longer than this. */
const FIRST_WINDOW = 6 * SECOND;
/** How long one read of the namespace is good for. */
const NAMESPACE_TTL = SECOND;
/** Enough for the writes of one outage. Forgetting one only means waiting for its bound. */
const UNANSWERED_KEPT = 8;

/** The ticks from `start` up to, not including, `end`. */
interface Window {
  readonly node: number;
  readonly start: number;
  readonly end: number;
}

/** A write of ours that has granted nothing. A repair or a release has no `start`. */
interface Asked {
  nonce: string;
  node: number;
  start: number | undefined;
}

/** Calls of `step` and `release` must not overlap. The other methods do no I/O, and may be called at any time. */
export class Protocol {
  readonly layout: Layout;
  readonly timeline: Timeline;
  /** It stays ours whatever happens to the record. */
  window: Window = { node: 0, start: 0, end: 0 };
  /** The tick at which a renewal is due. */
  renewAt = 0;
  /** One past the highest tick that an ID has been taken from. */
  firstUnused = 0;
  /** Why the last step failed. */
  trouble: TickflakeError | undefined;
  isClosed = false;
  /** On the monotonic clock. No call to the store runs past it. */
  deadline = Infinity;

  readonly #store: Store;
  readonly #namespace: Namespace;
  readonly #clocks: Clocks;
  readonly #warn: (message: string) => void;
  /** Our last acknowledged write to the window's record, for as long as we keep that number. */
  #own: string | undefined;
  #asked: Asked[] = [];
  /** In ticks, of the last window that was granted. */
  #length = 0;
  /** As first read after our last claim or renewal was acknowledged. Until then, any floor may be older than that. */
  #floorAtGrant = Infinity;
  /** After a lost write, the lowest floor that covers it. */
  #loss: number | undefined;
  readonly #reportedNodes = new Set<number>();

  constructor(store: Store, namespace: Namespace, clocks: Clocks, warn: (message: string) => void) {
    this.#store = store;
    this.#namespace = namespace;
    this.#clocks = clocks;
    this.#warn = warn;
    this.layout = namespace.layout;
    this.timeline = new Timeline(clocks, namespace.record.max_skew_ms, warn);
  }

  /** Reads the clocks, and returns the present tick. */
  now(wall?: number): number {
    const cameBack = this.timeline.observe(wall);
    const now = this.layout.tickAt(this.timeline.time);
    if (cameBack) {
      this.window = this.#cutShort(this.window, now);
      this.renewAt = 0;
    }
    return now;
  }

  covers(tick: number): boolean {
    return this.window.start <= tick && tick < this.window.end && !this.isClosed;
  }

  /** The store has lost a write, and no fence covers that yet. */
  get needsFence(): boolean {
    return this.#loss !== undefined;
  }

  /** Marks a new tick as used, if it is ours. */
  useTick(tick: number): boolean {
    if (tick < this.firstUnused || !this.covers(tick)) return false;
    this.firstUnused = tick + 1;
    this.timeline.unusedJump = 0;
    return true;
  }

  /** Does whatever is due. It never rejects: see {@link trouble}. */
  async step(): Promise<void> {
    if (this.isClosed) return;
    try {
      await this.#checkClock();
      let trouble = await this.#tryFence();
      const now = this.now();
      // Such a window was won during a jump of the clock that has been undone.
      if (now < this.window.start) this.#own = undefined;
      if (now < this.layout.endTick && (this.#own === undefined || now >= this.renewAt)) await this.#winWindow();
      if (this.#own !== undefined && this.#floorAtGrant === Infinity && !this.isClosed) await this.#readNamespace();
      if (this.#loss !== undefined) trouble ??= this.#heldBack();
      this.trouble = trouble;
    } catch (error) {
      this.trouble = asTrouble(error);
    }
  }

  /** Stops issuing for good, and gives back the unused ticks. If it rejects, it may be called again. */
  async release(): Promise<void> {
    this.isClosed = true;
    // The fence comes first, since it protects others.
    const trouble = await this.#tryFence();
    if (this.#loss !== undefined) throw trouble ?? this.#heldBack();

    const last = await this.#findLastWrite();
    if (last !== undefined) {
      const bound = Math.max(this.firstUnused, last.window.start);
      if (bound < last.window.end) await this.#write(last.window.node, last.text, bound, undefined);
    }
    this.#own = undefined;
    this.#asked = [];
  }

  /** After a write with no answer, the record shows which of ours to release from, if any. */
  async #findLastWrite(): Promise<{ text: string; window: Window } | undefined> {
    const node = this.#asked.at(-1)?.node;
    const text = node === undefined ? undefined : await this.#getNode(node);
    if (node !== undefined && text !== undefined) {
      const { nonce, bound } = parseNode(text, this.#namespace.name, node);
      const start = this.#asked.find((asked) => asked.nonce === nonce)?.start;
      if (start !== undefined) return { text, window: this.#joined({ node, start, end: bound }) };
    }
    return this.#own === undefined ? undefined : { text: this.#own, window: this.window };
  }

  async #checkClock(): Promise<void> {
    const { timeline } = this;
    this.now();
    if (timeline.isChecked && !timeline.hasJumped) return;
    const askedAt = timeline.monotonic;
    let storeTime: number;
    try {
      storeTime = await this.#store.clock(this.#timeout());
    } catch (error) {
      // A jump that the store has already refuted does not hold up renewals.
      if (timeline.isChecked && !timeline.isInDoubt) return;
      throw error;
    }
    this.now();
    timeline.checkAgainst(storeTime, askedAt);
  }

  async #readNamespace(): Promise<void> {
    await this.#namespace.refresh(this.#timeout());
    if (this.#floorAtGrant === Infinity) this.#floorAtGrant = this.#namespace.record.floor;
  }

  async #winWindow(): Promise<void> {
    const namespace = this.#namespace;
    const askedAt = this.timeline.time;
    await this.#readNamespace();
    // No window is asked past this tick on the strength of that read, however long we are paused.
    const reach = this.layout.tickAt(askedAt + NAMESPACE_TTL) + namespace.longestWindow();
    const allowed = namespace.allowedNodes();
    if (!allowed.has(this.window.node)) this.#own = undefined;
    if (allowed.size === 0) {
      throw new TickflakeError(
        "Namespace",
        `namespace ${namespace.name} no longer allows this generator's node numbers`,
      );
    }
    if (this.#own === undefined && (namespace.record.floor > this.now() || this.#loss !== undefined))
      throw this.#heldBack();

    const search = new Search(namespace.name, allowed);
    for (const node of search.order([
      this.#own === undefined ? undefined : this.window.node,
      this.#asked.at(-1)?.node,
    ])) {
      if (this.isClosed) return;
      const text = await this.#getNode(node);
      const record = text === undefined ? undefined : search.read(node, text);
      if (record instanceof Error) {
        if (!this.#reportedNodes.has(node)) this.#warn(`node ${node} is left alone: ${record.message}`);
        this.#reportedNodes.add(node);
      } else if (await this.#visit(node, text, record, reach)) {
        return;
      } else {
        if (this.#isKept(node)) this.#warn(`node ${node} was taken; claiming another`);
        if (search.noteMiss(node, record, this.now())) {
          // The listing only saves reads.
          search.noteListing(await this.#store.list(namespace.name, this.#timeout()).catch(() => []), this.now());
        }
      }
      if (node === this.window.node) this.#own = undefined;
    }
    throw search.failure(this.layout, this.timeline.time);
  }

  /** Acts on a record that was just read. Returns false if the number is someone else's. */
  async #visit(
    node: number,
    text: string | undefined,
    record: NodeRecord | undefined,
    reach: number,
  ): Promise<boolean> {
    const isKept = this.#isKept(node);
    if (isKept && text === this.#own) return this.#reserve(node, text, this.window.end, reach, true);
    // Seeing our write grants nothing, but we may swap again from it.
    const asked = this.#asked.find((asked) => asked.node === node && asked.nonce === record?.nonce);
    if (asked?.start !== undefined && asked.start <= reach) return this.#reserve(node, text, asked.start, reach, true);

    const bound = record?.bound ?? 0;
    const isUnansweredRepair = asked !== undefined && asked.start === undefined;
    // If a fence has dealt with the loss, a repair is worth it only to keep the number.
    const isWorthRepair = this.#namespace.record.floor < this.#coveringFloor() || this.#mayPassFence();
    if (isKept && (isUnansweredRepair || (bound < this.window.end && isWorthRepair))) {
      await this.#repair(text);
      return this.#reserve(node, this.#own, this.window.end, reach, true);
    }
    return bound <= this.now() && this.#reserve(node, text, bound, reach, false);
  }

  /** Claims or renews. No tick of `node` from `lowest` on is anyone's, if the record is still `expected`. */
  async #reserve(
    node: number,
    expected: string | undefined,
    lowest: number,
    reach: number,
    isOurs: boolean,
  ): Promise<boolean> {
    if (this.isClosed) return true;
    const { layout, timeline } = this;
    const namespace = this.#namespace;
    const now = this.now();
    const isKept = this.#isKept(node);
    const isRenewal = isKept && isOurs && lowest === this.window.end;
    const passes = isRenewal && this.#mayPassFence();
    const floor = passes ? 0 : namespace.record.floor;
    if (floor > Math.max(lowest, now) || (this.#loss !== undefined && !passes)) throw this.#heldBack();

    const wanted = Math.max(isKept ? 2 * this.#length : 0, layout.windowTicks(FIRST_WINDOW));
    const length = Math.min(wanted, namespace.longestWindow());
    // From before any jump ahead, so that the window can be cut short if the clock comes back.
    let start = Math.max(lowest, floor, layout.tickAt(timeline.time - timeline.unusedJump));
    const end = Math.min(now + length, reach, layout.endTick);
    if (end <= start) throw notGranted();
    const written = await this.#write(node, expected, end, start);
    if (written === undefined) {
      if (isKept) throw notGranted();
      return false;
    }

    this.#floorAtGrant = Infinity;
    // Judged again, since the write may have arrived after a restore and its fence.
    if (!(isRenewal && start === lowest && this.#mayPassFence())) {
      await this.#readNamespace();
      const { floor } = namespace.record;
      if (floor > Math.max(start, this.now()) || floor >= end || this.#loss !== undefined) throw this.#heldBack();
      start = Math.max(start, floor);
    }
    this.#grant({ node, start, end }, written, length);
    return true;
  }

  #grant(window: Window, written: string, length: number): void {
    const now = this.now();
    this.#length = length;
    const kept = this.#cutShort(window, now);
    this.window = this.#joined(kept);
    // A window that was cut short is renewed at once, which brings the stored bound down.
    this.renewAt = kept.end < window.end ? 0 : window.end - Math.floor((length * 2) / 3);
    if (kept.end === this.layout.endTick) this.renewAt = Infinity;
    this.#own = written;
    this.#asked = [];
  }

  /** A gap between two windows may have been someone else's, so they join only end to start. */
  #joined(next: Window): Window {
    const joins = next.node === this.window.node && next.start === this.window.end;
    return joins ? { ...next, start: this.window.start } : next;
  }

  /** Gives up ticks that were won for a time that has been undone. */
  #cutShort(window: Window, now: number): Window {
    return { ...window, end: Math.min(window.end, Math.max(now + this.#length, window.start) + 1) };
  }

  /** Whether a renewal may start below the floor: nobody on a sound clock has seen our number as free. */
  #mayPassFence(): boolean {
    this.now();
    const left = this.layout.startOf(this.window.end) - this.timeline.latest;
    return left > this.#namespace.marginMs() && this.window.end >= bindingFloor(this.#namespace.record);
  }

  /** A floor this high was raised after our last write, and covers its window. */
  #coveringFloor(): number {
    return Math.max(this.window.end, this.#floorAtGrant + 1);
  }

  /** Swaps the bound back up. A stale read shows a low bound too, but only a store that lost our write accepts this. */
  async #repair(expected: string | undefined): Promise<void> {
    const { node, end } = this.window;
    const written = await this.#write(node, expected, end, undefined);
    if (written === undefined) throw notGranted();
    this.#own = written;
    this.#asked = [];
    this.#loss = Math.max(this.#coveringFloor(), this.#loss ?? 0);
    this.#warn(
      `the store lost an acknowledged write to node ${node} in namespace ${this.#namespace.name}, as it does when ` +
        "restored or failed over; IDs may have been repeated if a generator started since, and sequences must be raised",
    );
    await this.#tryFence();
  }

  /** Returns why it failed. It is left for the next step, and does not hold up a renewal that may pass it. */
  async #tryFence(): Promise<TickflakeError | undefined> {
    const namespace = this.#namespace;
    const coveredFrom = this.#loss;
    if (coveredFrom === undefined) return undefined;
    try {
      await this.#readNamespace();
      this.now();
      // No step follows a close to settle a jump, and a floor from a wrong clock would stop every new generator.
      if (this.isClosed && this.timeline.isInDoubt) await this.#checkClock();
      if (namespace.record.fenced && namespace.record.floor >= coveredFrom) {
        this.#loss = undefined;
      } else if (!this.timeline.isInDoubt) {
        const record = namespace.fenced(this.timeline.time);
        // If the reply is lost, a floor that is only read back may not be durable.
        this.#loss = Infinity;
        const isStored = await this.#store.swap(
          namespace.name,
          NAMESPACE_RECORD,
          namespace.text,
          toText(record),
          this.#timeout(),
        );
        this.#loss = isStored ? undefined : coveredFrom;
        const resumes = formatTime(this.layout.startOf(record.floor));
        if (isStored) this.#warn(`fenced namespace ${namespace.name}; new generators can start at ${resumes}`);
        await this.#readNamespace();
      }
      return undefined;
    } catch (error) {
      return asTrouble(error);
    }
  }

  #heldBack(): TickflakeError {
    const { name, record } = this.#namespace;
    const resumes = this.layout.startOf(record.floor);
    const message =
      this.#loss === undefined
        ? `namespace ${name} issues nothing before ${formatTime(resumes)}; wait`
        : `the store lost a write in namespace ${name}, which is being fenced; wait`;
    return new TickflakeError("NotReady", message, { retryAfterMs: resumes - this.timeline.time });
  }

  #isKept(node: number): boolean {
    return this.#own !== undefined && node === this.window.node;
  }

  #getNode(node: number): Promise<string | undefined> {
    return this.#store.get(this.#namespace.name, `node-${node}`, this.#timeout());
  }

  /** Returns what was written, if the store acknowledged it. */
  async #write(
    node: number,
    expected: string | undefined,
    bound: number,
    start: number | undefined,
  ): Promise<string | undefined> {
    const { wall, time, unusedJump } = this.timeline;
    const timeoutMs = this.#timeout();
    const nonce = newNonce();
    // Not imported, so that the package also loads in a browser.
    const holder = { host: process.getBuiltinModule("node:os").hostname(), pid: process.pid };
    const text = toText({ bound, holder, written_ms: Math.floor(Math.min(wall, time - unusedJump)), nonce });
    this.#asked = [...this.#asked, { nonce, node, start }].slice(-UNANSWERED_KEPT);
    if (await this.#store.swap(this.#namespace.name, `node-${node}`, expected, text, timeoutMs)) return text;
    this.#asked.pop();
    return undefined;
  }

  /** A call that hangs must leave time for another before the window ends. */
  #timeout(): number {
    const allowed = Math.min(this.deadline - this.#clocks.monotonic(), LONGEST_CALL);
    if (allowed <= 0) {
      const message = "the store did not answer within claimWaitMs; try again, or raise it";
      throw new TickflakeError("Store", message, { retryAfterMs: SECOND });
    }
    if (this.isClosed) return Math.min(2 * SECOND, allowed);
    const left = this.layout.startOf(this.window.end) - this.timeline.time;
    return left > 0 ? Math.min(Math.max(left / 3, SECOND), allowed) : allowed;
  }
}

export function notGranted(): TickflakeError {
  const message = "the store has yet to grant a window for the present; try again once the event loop has turned";
  return new TickflakeError("NotReady", message, { retryAfterMs: 10 });
}

function asTrouble(error: unknown): TickflakeError {
  return error instanceof TickflakeError ? error : new TickflakeError("Store", reasonOf(error), { cause: error });
}
