import type { RequestSummary } from '../http/capture.js';
import type { Limit } from './limit.js';

/** An app types `meta` with `declare module 'sluice-fetch' { interface Register { meta: MyMeta } }`. */
export interface Register {}

export type Meta = Register extends { meta: infer Registered } ? Registered : unknown;

/** The request options that need no feature. A rule can give a default for each. */
export interface CoreRequestOptions {
  /** Higher goes first. Default 0, or 10 and -10 for the standard `priority: 'high'` and `'low'`. */
  priority?: number;
  /** Units that count against `{ cost, per }` limits. Default 1. */
  cost?: number;
  /** The longest wait in the queue, in milliseconds from the call. Default: see the page on limits. */
  maxWait?: number | false;
  /** It changes nothing, whatever its method, and is treated as a read everywhere. Default: by its method. */
  readOnly?: boolean;
  /** `true`: it is safe to repeat without a key. `false`: its method does not make it so. Default: by its method. */
  idempotent?: boolean;
  /** Cloneable data that goes with the request, and is handed back in hooks and events. */
  meta?: Meta;
}

/** The rule settings that need no feature. */
export interface CoreSettings {
  /** One limit, or several that all hold. Default: whatever the server turns out to allow. */
  limit?: Limit | Limit[] | false;
  /** Gives each of its values a budget of its own, in this rule and in narrower ones. Default: one budget for the rule. */
  partition?: ((request: RequestSummary) => string) | false;
  /** The most requests that await their reply's headers. Default: no fixed number. */
  concurrency?: number | false;
  /** Which goes first among equal priorities. Default `'fifo'`. */
  order?: 'fifo' | 'lifo' | false;
  /** Goes straight to `fetch`, and is never queued. For logins and token refresh. Default `false`. */
  bypass?: boolean;
}
