import type { AddsOf, Feature } from '../core/feature.js';
import type { FailureReason } from '../core/model.js';
import type { Meta } from '../core/options.js';
import { NO_PAGE } from '../http/address.js';
import {
  aFunction,
  anAmount,
  aPositive,
  aString,
  checkOptions,
  either,
  oneOf,
  orUnset,
  type Checks,
} from '../utils/check.js';
import { orUndefined } from '../utils/or-undefined.js';
import type { auth } from './auth.js';
import type { HookContext } from './call-hook.js';
import type { ordering } from './ordering/ordering.js';
import type { retries } from './retries/retries.js';
import type { User, users } from './users.js';

export interface StoredRequest {
  id: string;
  /** Without its credential headers. */
  request: Request;
  meta: Meta | undefined;
  /** An attempt may have had its effect, although no reply says so. */
  mayHaveRun: boolean;
  /** Deletes it. An attempt that is already on its way may still arrive. */
  discard(): Promise<void>;
}

export interface FailedRequest extends StoredRequest {
  reason: FailureReason;
  /** The reply that it failed with, if there was one. */
  response?: Response;
  /** Queues it again at the back, with the requests that failed because of it. */
  retry(changes?: RetryChanges): Promise<void>;
  /** Marks it as delivered, with this reply. The requests that failed because of it go on, with the id in the reply. */
  resolve(response: Response): Promise<void>;
}

export interface RetryChanges {
  /** A corrected body, which goes under a new idempotency key. It is refused while the write `mayHaveRun`. */
  body?: BodyInit | null;
  /** Merged into its own. */
  headers?: HeadersInit;
  meta?: Meta;
  /** Retries even a write that `mayHaveRun`. Use it if the write did not run, or if running twice does no harm. */
  force?: boolean;
}

export interface Result extends HookContext {
  id: string;
  request: Request;
  meta: Meta | undefined;
  response: Response;
}

export type ResultHandler = (result: Result) => unknown;

export interface OutboxOptions {
  /** Store the request until it has an outcome. On a rule, `true` means every write. Default `false`. */
  persist?: boolean;
  /** After so many milliseconds with no reply, a stored request's caller gets `202 Accepted`. Default: never. */
  acceptAfter?: number | false;
}

export interface ReconcileContext {
  meta: Meta | undefined;
  /** Makes reads that queue and are prepared like any other, past the cache. */
  fetch: typeof fetch;
}

export interface OutboxSettings {
  /** A URL that answers GET with a 2xx only when the API works. A path is taken to be on the write's origin. */
  probe?: string | URL | false;
  /**
   * Looks up whether a stored write that may have run did arrive. A response is the write's reply, `null` means that it
   * did not arrive and is not still running, and a throw is an outage.
   */
  reconcile?: ((request: Request, context: ReconcileContext) => Response | null | Promise<Response | null>) | false;
  /** How long the server keeps an idempotency key, in milliseconds. Default 24 hours. */
  keyLifetime?: number;
}

const isUrl = (value: unknown): boolean =>
  (value instanceof URL || aString[1](value)) && !!orUndefined(() => new URL(`${value}`, NO_PAGE));

export const OUTBOX_SETTINGS: Checks = {
  probe: orUnset(['a URL', isUrl]),
  reconcile: orUnset(aFunction),
  keyLifetime: aPositive,
};

export const NEEDS_STORAGE = 'false unless createThrottler has both the storage and the user option';

export const checkClear = (whose: unknown): void =>
  checkOptions(whose, { user: either(aString, oneOf(null)) }, 'clear', ['user']);

export interface OutboxMembers {
  /** Hears every stored request's final reply, with or without a caller. Returns the function that stops it. */
  onResult(this: void, handler: ResultHandler): () => void;
  /** The current user's stored requests that have no outcome yet, in all tabs, oldest first. */
  stored(this: void): Promise<StoredRequest[]>;
  /** The current user's stored requests that were given up on. */
  failed(this: void): Promise<FailedRequest[]>;
  /** Deletes all that is stored for a user. */
  clear(this: void, options: { user: User }): Promise<void>;
}

/** Made by `indexedDbStorage`. */
export type ThrottlerStorage = Feature<
  { settings: OutboxSettings; requestOptions: OutboxOptions; members: OutboxMembers },
  AddsOf<typeof users | typeof retries | typeof auth | typeof ordering>
>;

/** Stands in for the outbox in `createThrottler`, so that the same code runs where there is no disk. */
export const withoutStorage: ThrottlerStorage = {
  name: 'withoutStorage',
  checks: {
    settings: OUTBOX_SETTINGS,
    requestOptions: {
      persist: [NEEDS_STORAGE, (value) => value === false],
      acceptAfter: orUnset(anAmount),
    },
  },
  setUp: () => ({
    members: {
      onResult: () => () => {},
      stored: async () => [],
      failed: async () => [],
      clear: async (whose) => checkClear(whose),
    },
  }),
};
