export * from './batch/index.js';
export type { Clock } from './core/clock.js';
export type { Additions, Core, Feature, Parts } from './core/feature.js';
export type {
  BlockedBy,
  Call,
  FailureReason,
  Hold,
  Job,
  Load,
  Meter,
  Outcome,
  Result,
  Verdict,
  Wait,
} from './core/model.js';
export type { Meta, Register } from './core/options.js';
export { hasFailed } from './core/results.js';
export { isWrite } from './core/safety.js';
export type { Seams } from './core/seams.js';
export { createCore, type CoreOptions, type ThrottlerOf } from './create-core.js';
export * from './errors.js';
export { auth } from './features/auth.js';
export { batching } from './features/batching.js';
export { configure } from './features/configure.js';
export { dedupe } from './features/dedupe.js';
export { delays } from './features/delays.js';
export { events } from './features/events.js';
export { fairness } from './features/fairness.js';
export { install } from './features/install.js';
export { keepalive } from './features/keepalive.js';
export { buckets, type BucketLimit as Limit } from './features/limits/buckets.js';
export { learnedRates } from './features/limits/learned-rates.js';
export { padding } from './features/limits/padding.js';
export { quotas } from './features/limits/quotas.js';
export { refusals } from './features/limits/refusals.js';
export { resourceTiming } from './features/limits/resource-timing.js';
export { serverLimits } from './features/limits/server-limits.js';
export { slowStart } from './features/limits/slow-start.js';
export { maxQueued } from './features/max-queued.js';
export { ordering } from './features/ordering/ordering.js';
export { pauses } from './features/pauses.js';
export { prepare } from './features/prepare.js';
export { rejections } from './features/rejections.js';
export { replace } from './features/replace.js';
export { idempotencyKeys } from './features/retries/idempotency-keys.js';
export { retries } from './features/retries/retries.js';
export { transience } from './features/retries/transience.js';
export { status } from './features/status/status.js';
export type { StreamLimit } from './features/streams/settings.js';
export { streams } from './features/streams/streams.js';
export { tasks } from './features/tasks.js';
export { tickets } from './features/tickets/tickets.js';
export { timeouts } from './features/timeouts.js';
export { uploadProgress } from './features/upload-progress/upload-progress.js';
export { usage } from './features/usage.js';
export { users } from './features/users.js';
export { graphql } from './graphql/graphql.js';
export { collectionOf } from './http/address.js';
export { withHeaders } from './http/capture.js';
export { indexedDbStorage } from './storage/indexed-db-storage.js';
export { outbox } from './storage/outbox/outbox.js';
export { sharedLimits, type SharedLimitsOptions } from './storage/shared-limits/shared-limits.js';
export { pendingWrites } from './storage/pending-writes/pending-writes.js';
export { tempIds } from './storage/temp-ids/temp-ids.js';
