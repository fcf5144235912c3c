import type { Catalogue } from './catalogue.js';
import type { Feature, RequestOptionsOf, RuleOf } from './core/feature.js';
import { assemble, type CoreOptions, type ThrottlerOf } from './create-core.js';
import { auth } from './features/auth.js';
import { batching } from './features/batching.js';
import { configure } from './features/configure.js';
import { dedupe } from './features/dedupe.js';
import { delays } from './features/delays.js';
import { events } from './features/events.js';
import { fairness } from './features/fairness.js';
import { install } from './features/install.js';
import { keepalive } from './features/keepalive.js';
import { buckets } from './features/limits/buckets.js';
import { learnedRates } from './features/limits/learned-rates.js';
import { padding } from './features/limits/padding.js';
import { quotas } from './features/limits/quotas.js';
import { refusals } from './features/limits/refusals.js';
import { resourceTiming } from './features/limits/resource-timing.js';
import { slowStart } from './features/limits/slow-start.js';
import { maxQueued } from './features/max-queued.js';
import { ordering } from './features/ordering/ordering.js';
import { pauses } from './features/pauses.js';
import { prepare } from './features/prepare.js';
import { rejections } from './features/rejections.js';
import { replace } from './features/replace.js';
import { idempotencyKeys } from './features/retries/idempotency-keys.js';
import { retries } from './features/retries/retries.js';
import { transience } from './features/retries/transience.js';
import { status } from './features/status/status.js';
import { tasks } from './features/tasks.js';
import { tickets } from './features/tickets/tickets.js';
import { timeouts } from './features/timeouts.js';
import type { UploadOptions } from './features/upload-progress/upload-progress.js';
import { usage } from './features/usage.js';
import { users } from './features/users.js';
import { withoutStorage, type ThrottlerStorage } from './features/without-storage.js';
import type { TempIdOptions } from './storage/temp-ids/temp-ids.js';
import { anObject, check, refuse } from './utils/check.js';

/**
 * The usual features in the catalogue's order, and the places of the optional ones. Only those can be missing, so only
 * their names are bundled for the error.
 */
const ORDER = [
  users,
  pauses,
  buckets,
  padding,
  resourceTiming,
  refusals,
  slowStart,
  quotas,
  learnedRates,
  { name: 'sharedLimits' },
  retries,
  idempotencyKeys,
  auth,
  delays,
  replace,
  ordering,
  dedupe,
  timeouts,
  batching,
  prepare,
  { name: 'outbox' },
  { name: 'pendingWrites', names: 'pending restored' },
  { name: 'tempIds', names: 'tempId realId creates idOf' },
  fairness,
  tickets,
  tasks,
  events,
  status,
  usage,
  configure,
  install,
  maxQueued,
  keepalive,
  { name: 'streams', names: 'concurrency.max' },
  { name: 'uploadProgress', names: 'progress stallTimeout' },
  transience,
  rejections,
] as const;

const PRESET = ORDER.filter((each) => 'setUp' in each);

export const PRESET_CATALOGUE: Catalogue = Object.fromEntries(
  ORDER.map(({ name, names = '' }: { name: string; names?: string }) => [name, names]),
);

type Preset = (typeof PRESET)[number] | ThrottlerStorage;

/** The `throttle` member of a request's `init`. A rule can give a default for each. */
export interface RequestOptions extends RequestOptionsOf<Preset>, TempIdOptions, UploadOptions {}

declare global {
  interface RequestInit {
    /** How sluice-fetch queues this request. */
    throttle?: RequestOptions;
  }
}

/** The type argument is a union of the features in `use`. */
export type Rule<Extra extends Feature = never> = RuleOf<Preset | Extra>;

export type Rules<Extra extends Feature = never> = Record<string, Rule<Extra>>;

export type ThrottlerOptions<Extra extends Feature = never> = Omit<CoreOptions<Preset | NoInfer<Extra>>, 'use'> & {
  /** Shares the limits among tabs and reloads, and holds stored requests. Default: nothing touches the disk. */
  storage?: ThrottlerStorage;
  /** Optional features, or the app's own. */
  use?: readonly Extra[];
};

/** Every member works unbound. */
export type Throttler<Extra extends Feature = never> = Omit<ThrottlerOf<Preset | Extra>, 'fetch'> & {
  fetch: typeof fetch;
};

/** Makes a throttler with all the usual features. Wrong options throw here, naming the option and what it must be. */
export function createThrottler<Extra extends Feature = never>(options?: ThrottlerOptions<Extra>): Throttler<Extra> {
  if (options !== undefined) check(options, anObject, 'createThrottler', 'the options');
  const { storage = withoutStorage, ...rest } = options ?? {};
  if (!storage?.setUp) refuse('createThrottler', 'storage', 'made by indexedDbStorage', storage);
  return assemble(rest, [...PRESET, storage], PRESET_CATALOGUE, 'createThrottler') as Throttler<Extra>;
}
