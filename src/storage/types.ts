import type { Host } from '../queue/host.js';
import type { FailureReason, Job } from '../queue/job.js';
import type { HookContext } from '../queue/rule.js';

export interface StoredRequest {
  id: string;
  /** Without its credential headers. */
  request: Request;
  meta: unknown;
  /** Deletes it. An attempt that is already on its way may still arrive. */
  discard(): Promise<void>;
}

export interface FailedRequest extends StoredRequest {
  reason: FailureReason;
  /** The reply that it failed with, if there was one. */
  response?: Response;
  /** Queues it again at the back, with the requests of its sequence that failed because of it. */
  retry(): Promise<void>;
}

export interface Result extends HookContext {
  id: string;
  request: Request;
  meta: unknown;
  response: Response;
}

export type ResultHandler = (result: Result) => unknown;

/** A storage at work for one throttler. */
export interface Outbox {
  /** Resolves once what earlier pages left is in the queue, or the disk has failed. */
  ready: Promise<void>;
  /** Gives a new job its keeper. Throws if it cannot be stored, for which the caller's own `body` is measured. */
  keep(job: Job, body?: BodyInit | null): void;
  /** The current user's stored or failed requests at or below a place; everywhere for `''`. */
  count(state: 'stored' | 'failed', place: string): number;
  stored(): Promise<StoredRequest[]>;
  failed(): Promise<FailedRequest[]>;
  onResult(handler: ResultHandler): () => void;
  clear(user: string | null): Promise<void>;
  retryNow(): void;
  /** `idle` resolves once nothing runs any more. */
  close(idle: Promise<void>): Promise<void>;
}

/** Made by `indexedDbStorage`. */
export interface ThrottlerStorage {
  attach(host: Host): Outbox;
}
