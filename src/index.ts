export * from './batch/index.js';
export type { BlockedBy, FailureReason } from './core/model.js';
export type { Meta, Register } from './core/options.js';
export * from './errors.js';
export type { BatchAdapter } from './features/batching.js';
export type { HookContext } from './features/call-hook.js';
export type { ThrottlerEvents } from './features/events.js';
export type { BucketLimit as Limit } from './features/limits/buckets.js';
export type { PrepareContext } from './features/prepare.js';
export type { RetryOptions } from './features/retries/backoff.js';
export type { Status } from './features/status/status.js';
export type { StreamLimit } from './features/streams/settings.js';
export { streams } from './features/streams/streams.js';
export type { RunOptions, Task } from './features/tasks.js';
export { causeOf, purposeOf, type WaitCause } from './features/tickets/cause.js';
export type { Ticket, TicketState } from './features/tickets/ticket.js';
export type { Progress } from './features/upload-progress/progress.js';
export { uploadProgress } from './features/upload-progress/upload-progress.js';
export type { BudgetStatus } from './features/usage.js';
export type {
  FailedRequest,
  ReconcileContext,
  Result,
  ResultHandler,
  RetryChanges,
  StoredRequest,
  ThrottlerStorage,
} from './features/without-storage.js';
export { graphql } from './graphql/graphql.js';
export type { RequestHead, RequestSummary } from './http/capture.js';
export type { RequestChanges } from './http/changes.js';
export { indexedDbStorage, type IndexedDbStorageOptions } from './storage/indexed-db-storage.js';
export type { PendingWrite } from './storage/pending-writes/pending-write.js';
export { pendingWrites } from './storage/pending-writes/pending-writes.js';
export type { RealId } from './storage/temp-ids/mentions.js';
export { tempIds } from './storage/temp-ids/temp-ids.js';
export { createThrottler } from './throttler.js';
export type { RequestOptions, Rule, Rules, Throttler, ThrottlerOptions } from './throttler.js';
