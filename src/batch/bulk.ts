import type { Call, Hold, Item } from '../core/model.js';
import type { Health } from './health.js';
import type { BatchContext, BatchProtocol } from './protocol.js';
import type { Sizing } from './sizing.js';

/** An adapter's protocol, and what has been learned of its server. */
export interface Endpoint {
  readonly protocol: BatchProtocol;
  readonly sizing: Sizing;
  readonly health: Health;
  /** When a call last passed. */
  passedAt: number;
  /** Until then no call goes, since one was refused as a whole. */
  pausedUntil: number;
}

export interface BulkItem extends Item {
  /** Items with the same number must run in order. */
  readonly chain: number | undefined;
  /** The request as an adapter sees it, with a body that has not been read. */
  view(): Request;
}

/** A call of several items, encoded and ready to send. */
export interface Bulk {
  readonly endpoint: Endpoint;
  readonly call: Call;
  /** Where its items wait out the endpoint's pause. */
  readonly hold: Hold;
  /** Its body has been read into `body`. */
  readonly request: Request;
  readonly body: ArrayBuffer | undefined;
  readonly items: BulkItem[];
  readonly context: BatchContext;
}
