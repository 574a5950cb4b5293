import { invalid, TickflakeError } from "../error.js";
import { Layout } from "../layout.js";
import type { Store } from "../stores/store.js";
import { SECOND, YEAR } from "../time.js";
import { NodeSet } from "./node-set.js";
import {
  bindingFloor,
  type Caps,
  NAMESPACE_RECORD,
  type NamespaceRecord,
  newNonce,
  parseNamespace,
} from "./records.js";

export const LONGEST_CALL = 5 * SECOND;

/** What a generator was given. Whatever is absent follows the namespace. */
export interface Settings {
  store: Store;
  namespace: string;
  layout?: Layout | undefined;
  nodes?: number | string | undefined;
  windowMs?: number | undefined;
}

/** A namespace's record as it was last read, and what it allows one generator. */
export class Namespace {
  readonly name: string;
  readonly layout: Layout;
  /** Exactly as stored, since a swap compares the whole record. */
  text: string;
  record: NamespaceRecord;
  /** The widest caps that it has shown, since a restore can bring back narrower ones. */
  readonly #caps: Caps = { window_ms: 0, max_skew_ms: 0, max_lead_ms: 0 };
  readonly #settings: Settings;
  readonly #wantedNodes: NodeSet;

  static async join(settings: Settings, timeoutMs = LONGEST_CALL): Promise<Namespace> {
    return new Namespace(settings, await fetchText(settings, timeoutMs));
  }

  private constructor(settings: Settings, text: string) {
    this.#settings = settings;
    this.name = settings.namespace;
    this.text = text;
    this.record = parseNamespace(text, this.name);
    this.layout = settings.layout ?? new Layout(this.record.layout);
    this.#take(text);
    this.#wantedNodes = NodeSet.parse(settings.nodes, this.layout.nodeCount);
    if (this.allowedNodes().size === 0) {
      const allowed = String(fleetNodes(this.record));
      throw invalid(`namespace ${this.name} allows nodes ${allowed}, and not ${String(this.#wantedNodes)}`);
    }
    // A fence relies on the caps.
    if ((settings.windowMs ?? 0) > this.record.window_ms) throw contradiction(this.name, this.record);
  }

  async refresh(timeoutMs: number): Promise<void> {
    this.#take(await fetchText(this.#settings, timeoutMs));
  }

  allowedNodes(): NodeSet {
    return fleetNodes(this.record).intersection(this.#wantedNodes);
  }

  /** In ticks. */
  longestWindow(): number {
    return this.layout.windowTicks(Math.min(this.#settings.windowMs ?? Infinity, this.record.window_ms));
  }

  /** With more than this left of a window, nobody on a sound clock has seen its number as free. */
  marginMs(): number {
    return 2 * this.#caps.max_skew_ms + this.#caps.max_lead_ms;
  }

  /** The record, with its floor raised past every window that can have been claimed by `now`. */
  fenced(now: number): NamespaceRecord {
    const { layout, record } = this;
    const reach = layout.tickAt(now + this.marginMs()) + layout.windowTicks(this.#caps.window_ms) + 1;
    // Each of the three caps is at most a year, so only a wrong clock can have written more.
    const horizon = layout.startOf(record.horizon) <= now + 4 * YEAR ? record.horizon : 0;
    const floor = Math.max(record.floor, reach, horizon);
    return { ...record, ...this.#caps, floor, binding_floor: bindingFloor(record), fenced: true, nonce: newNonce() };
  }

  #take(text: string): void {
    const record = parseNamespace(text, this.name);
    checkSameLayout(this.name, record, this.layout);
    this.text = text;
    this.record = record;
    for (const cap of ["window_ms", "max_skew_ms", "max_lead_ms"] as const) {
      this.#caps[cap] = Math.max(this.#caps[cap], record[cap]);
    }
  }
}

export function fleetNodes(record: NamespaceRecord): NodeSet {
  return new NodeSet([record.nodes, ...(record.more_nodes ?? [])]);
}

export function checkSameLayout(name: string, record: NamespaceRecord, layout: Layout): void {
  if (new Layout(record.layout).makesSameIds(layout)) return;
  throw new TickflakeError(
    "Namespace",
    `namespace ${name} has layout ${record.layout}, and IDs of layout ${String(layout)} could collide with its own; ` +
      "use its layout, or another namespace for IDs that are kept apart",
  );
}

export function contradiction(name: string, record: NamespaceRecord): TickflakeError {
  return new TickflakeError(
    "Namespace",
    `namespace ${name} has nodes ${String(fleetNodes(record))}, a window of ${record.window_ms} ms and a max_skew of ` +
      `${record.max_skew_ms} ms; keep to those, or change them with \`tickflake init --update\``,
  );
}

async function fetchText({ store, namespace }: Settings, timeoutMs: number): Promise<string> {
  const text = await store.get(namespace, NAMESPACE_RECORD, timeoutMs);
  if (text !== undefined) return text;
  throw new TickflakeError(
    "Namespace",
    `namespace ${namespace} does not exist in this database; if it is new, call init() once; ` +
      "if its records were lost, run `tickflake init --recover` with the settings that it had",
  );
}
