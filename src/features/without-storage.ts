import type { AddsOf, Feature } from '../core/feature.js';
import type { FailureReason } from '../core/model.js';
import type { Meta } from '../core/options.js';
import { anAmount, aString, checkOptions, either, oneOf, orUnset } from '../utils/check.js';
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
  /** Deletes it. An attempt that is already on its way may still arrive. */
  discard(): Promise<void>;
}

export interface FailedRequest extends StoredRequest {
  reason: FailureReason;
  /** The reply that it failed with, if there was one. */
  response?: Response;
  /** Queues it again at the back, with the requests that failed because of it. */
  retry(changes?: RetryChanges): Promise<void>;
}

export interface RetryChanges {
  /** A corrected body, which goes under a new idempotency key. */
  body?: BodyInit | null;
  meta?: Meta;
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
  { requestOptions: OutboxOptions; members: OutboxMembers },
  AddsOf<typeof users | typeof retries | typeof auth | typeof ordering>
>;

/** Stands in for the outbox in `createThrottler`, so that the same code runs where there is no disk. */
export const withoutStorage: ThrottlerStorage = {
  name: 'withoutStorage',
  checks: {
    requestOptions: {
      persist: ['false unless createThrottler has both the storage and the user option', (value) => value === false],
      acceptAfter: orUnset(anAmount),
    },
  },
  setUp: () => ({
    members: {
      onResult: () => () => {},
      stored: async () => [],
      failed: async () => [],
      clear: async (whose) => checkOptions(whose, { user: either(aString, oneOf(null)) }, 'clear', ['user']),
    },
  }),
};
