import type { TickflakeError } from "./error.js";
import type { Protocol } from "./protocol/protocol.js";
import { SECOND } from "./time.js";
import { inBackground } from "./wait-queue.js";

/** Steps are at most this far apart, so that a step of the clock is noticed without a caller. */
const LONGEST_SLEEP = SECOND;
/** A turn of the event loop that comes this long after the last shows a pause. */
const PAUSE_AFTER = 1.5 * SECOND;
const FIRST_BACKOFF = 4;
/** A timer can fire a little before its time. */
const TIMER_SLACK = 5;
/** Whatever is not released by then runs out by itself. */
const CLOSE_WAIT = 3 * SECOND;

/** Decides when the protocol takes its steps. Between them, it does not keep the process alive. */
export class Keeper {
  readonly #protocol: Protocol;
  readonly #warn: (message: string) => void;
  #backoffMs = 0;
  #running = Promise.resolve();
  #endSleep: (() => void) | undefined;
  #heartbeat: ReturnType<typeof setTimeout> | undefined;
  /** On the wall clock, which also shows a suspend. */
  #lastBeat = Date.now();
  /** On the monotonic clock. */
  #wokeAt = -Infinity;

  constructor(protocol: Protocol, warn: (message: string) => void) {
    this.#protocol = protocol;
    this.#warn = warn;
  }

  /** Takes steps until nothing is in the way of an ID, or throws what is. Then the deadline also limits `close`. */
  async claim(deadline: number, mayRetry: boolean, obstacle: () => TickflakeError | undefined): Promise<void> {
    this.#protocol.deadline = deadline;
    for (let earlier: TickflakeError | undefined; ;) {
      await this.#protocol.step();
      const error = obstacle();
      if (error === undefined) break;
      if (!error.retryable || !mayRetry) throw error;
      const left = deadline - performance.now();
      // A step that the deadline cut short says less than the one before it.
      if (left < TIMER_SLACK) throw error.kind === "Store" ? (earlier ?? error) : error;
      earlier = error;
      await sleep(Math.min(this.#nextDelay(), left));
    }
    this.#protocol.deadline = Infinity;
  }

  start(afterStep: () => void): void {
    this.#beat();
    this.#running = this.#run(afterStep);
  }

  /**
   * Brings the next step forward, unless it is backing off. The step runs in the keeper's own async context, so a
   * pool that looks there for the caller's transaction finds none.
   */
  hurry(): void {
    if (this.#protocol.trouble === undefined) this.#endSleep?.();
  }

  /** How long ago the event loop was last blocked, or the process paused. */
  sincePause(): number {
    if (Date.now() - this.#lastBeat > PAUSE_AFTER) this.#wokeAt = performance.now();
    this.#lastBeat = Date.now();
    return performance.now() - this.#wokeAt;
  }

  /** Issuing must have stopped. */
  async close(): Promise<void> {
    clearTimeout(this.#heartbeat);
    this.#endSleep?.();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expiry = new Promise<string>(
      (resolve) => (timer = setTimeout(resolve, CLOSE_WAIT, "the store did not answer")),
    );
    const problem = await Promise.race([this.#release(performance.now() + CLOSE_WAIT - SECOND / 2), expiry]);
    clearTimeout(timer);
    if (problem === undefined) return;
    const outcome = this.#protocol.needsFence
      ? "the store lost a write, and the namespace could not be fenced; run `tickflake fence`"
      : "the node number was not released, and comes free when its window ends";
    this.#warn(`${outcome}: ${problem}`);
  }

  async #release(deadline: number): Promise<string | undefined> {
    await this.#running;
    for (;;) {
      try {
        await this.#protocol.release();
        return undefined;
      } catch (error) {
        const { retryable, message } = error as TickflakeError;
        if (!retryable || performance.now() > Math.min(deadline, this.#protocol.deadline)) return message;
        await sleep(SECOND / 10);
      }
    }
  }

  async #run(afterStep: () => void): Promise<void> {
    const protocol = this.#protocol;
    let reportedKind: string | undefined;
    while (!protocol.isClosed) {
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        this.#endSleep = resolve;
        timer = inBackground(this.#nextDelay(), resolve);
      });
      this.#endSleep = undefined;
      clearTimeout(timer);
      await protocol.step();
      if (protocol.trouble && protocol.trouble.kind !== reportedKind && !protocol.isClosed)
        this.#warn(protocol.trouble.message);
      reportedKind = protocol.trouble?.kind;
      // Not at once: a step that did no I/O, and a waiting call that hurries the next, would never let the loop turn.
      setImmediate(afterStep);
    }
  }

  #nextDelay(): number {
    const { layout, renewAt, timeline, trouble, window } = this.#protocol;
    if (trouble === undefined) {
      this.#backoffMs = 0;
      const isOver = layout.tickAt(timeline.time) >= layout.endTick;
      return isOver ? LONGEST_SLEEP : Math.min(Math.max(layout.startOf(renewAt) - timeline.time, 1), LONGEST_SLEEP);
    }
    // Several tries must fit in what is left of a short window.
    const left = layout.startOf(window.end) - timeline.time;
    const longest = left > 0 ? Math.min(Math.max(left / 4, 50), LONGEST_SLEEP) : LONGEST_SLEEP / 2;
    this.#backoffMs = Math.min(Math.max(2 * this.#backoffMs, FIRST_BACKOFF), longest);
    return this.#backoffMs * (1 - Math.random() / 2);
  }

  #beat(): void {
    this.sincePause();
    this.#heartbeat = inBackground(SECOND, () => this.#beat());
  }
}

function sleep(delayMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.max(delayMs, 1)));
}
