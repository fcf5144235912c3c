import type { RequestSummary } from '../http/capture.js';
import { aCount, aFunction, anAmount, oneOf, type Checks } from '../utils/check.js';

/** The options that every batch adapter takes. */
export interface BatchOptions {
  /** The most requests in one call. Default 100, or the protocol's own limit. */
  maxSize?: number;
  /** The largest body of a bulk call, in bytes. Default 1,000,000. */
  maxBytes?: number;
  /** The longest URL of a bulk call, in characters. Default 2,000. */
  maxUrlLength?: number;
  /** The fewest waiting requests that are worth a bulk call. Default 7, or 2 under a tight limit or with `maxDelay`. */
  threshold?: number;
  /** How long a request may be held for others to join it, in milliseconds. Default 0. */
  maxDelay?: number;
  /** Whether the server counts a bulk call as one request or counts each item. Default `'one'`. */
  countAs?: 'one' | 'each';
  /** Whether a request may join a batch. It sees the URL, method and headers, and the body if that is a string. */
  match?: (request: RequestSummary) => boolean;
}

export const batchChecks: Checks = {
  maxSize: aCount,
  maxBytes: aCount,
  maxUrlLength: aCount,
  threshold: aCount,
  maxDelay: anAmount,
  countAs: /* @__PURE__ */ oneOf('one', 'each'),
  match: aFunction,
};

/**
 * What became of one item of a bulk call:
 * its reply; `'skipped'`, not run because an earlier item failed, so it queues again;
 * `'alone'`, not run or safe to run again, so it goes by itself;
 * or unknown, which counts as a network error: `undefined`, or an `Error` that says why.
 */
export type ItemOutcome = Response | 'skipped' | 'alone' | Error | undefined;

/** One outcome for each request, in their order, or `'refused'` when nothing ran and a smaller batch may pass. */
export type BatchOutcome = ItemOutcome[] | 'refused';

export interface BatchContext {
  /** The items must run one after another and stop at the first failure. Only ever true with `keepsOrder`. */
  inOrder: boolean;
  /** For a protocol that can be finer than `inOrder`: only the items with the same number need an order. */
  chains?: (number | undefined)[];
}

export interface StreamContext extends BatchContext {
  /** For each item, a signal that aborts when its caller gives up, even while it reads the body. */
  signals: AbortSignal[];
}

/** A bulk protocol, as given to `defineBatch`. */
export interface BatchProtocol extends BatchOptions {
  match: (request: RequestSummary) => boolean;
  /** Requests share a call only when this gives the same text for them. It sees no body. */
  group?: (request: Request) => string;
  /** A last look at a request with its body, just before it is encoded. One that fails goes by itself. */
  accepts?: (request: Request) => boolean | Promise<boolean>;
  /**
   * Builds the bulk call. The requests arrive without their credential headers, which are then set on the call,
   * as are their shared `credentials`, `mode` and referrer. It may be called again with fewer requests.
   */
  encode: (requests: Request[], context: BatchContext) => Request | Promise<Request>;
  /** Splits a 2xx reply. The requests are fresh copies, with unread bodies. A throw leaves every outcome unknown. */
  decode?: (response: Response, requests: Request[], context: BatchContext) => BatchOutcome | Promise<BatchOutcome>;
  /** `decode` gets replies of any status. Where it finds no item's reply in one, the status counts. Default `false`. */
  decodesErrors?: boolean;
  /**
   * In place of `decode`: reads a 2xx reply as it arrives, and settles each item as soon as it can. The items that are
   * left when it ends or throws are unknown.
   */
  decodeStream?: (
    response: Response,
    requests: Request[],
    settle: (index: number, outcome: ItemOutcome) => void,
    context: StreamContext,
  ) => Promise<void>;
  /** The protocol can honour `inOrder`, so writes that must stay in order may share a call. Default `false`. */
  keepsOrder?: boolean;
  /** Each item keeps its own headers, so writes with idempotency keys may share a call. Default `false`. */
  carriesHeaders?: boolean;
}
