// Whether a request is a read, and whether it is safe to repeat. Every feature asks here.
import { isWriteMethod } from '../http/capture.js';
import { isResendable } from './job.js';
import type { Job } from './model.js';

export interface KeySettings {
  /**
   * Gives each write a key that is the same on every attempt: `true` for a quoted `Idempotency-Key`,
   * or the name of a header that takes a bare UUID. Default `false`.
   */
  idempotencyKey?: boolean | string;
}

const KEY_HEADER = /idempoten(cy|ce)[-_]?(key|token)$/;

export const isWrite = ({ request, options }: Job): boolean => !options.readOnly && isWriteMethod(request.method);

/** The name of the header that a job's rule puts its key in. */
export function keyHeaderOf(job: Job<KeySettings>): string {
  const { idempotencyKey } = job.route.settings;
  return typeof idempotencyKey === 'string' ? idempotencyKey.toLowerCase() : 'idempotency-key';
}

type HeaderList = Iterable<[string, string]>;

/** Going through `Headers` is slow, so a caller that has listed them passes that list. */
export const hasKey = (job: Job, headers: HeaderList = job.request.init?.headers ?? []): boolean =>
  [...headers].some(([name, value]) => value !== '' && (name === keyHeaderOf(job) || KEY_HEADER.test(name)));

export function isSafeToRepeat(job: Job, headers?: HeaderList): boolean {
  const { readOnly, idempotent = /^(GET|HEAD|OPTIONS|PUT|DELETE|QUERY)$/.test(job.request.method) } = job.options;
  return isResendable(job) && (readOnly || idempotent || hasKey(job, headers));
}
