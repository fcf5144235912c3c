import type { Feature } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { hasKey, isWrite, keyHeaderOf, type KeySettings } from '../../core/safety.js';
import type { Captured } from '../../http/capture.js';
import { aBoolean, either } from '../../utils/check.js';
import { randomId } from '../../utils/random-id.js';
import { watchForBlockedKeys } from './blocked-keys.js';

const givenKeys = new WeakMap<Job, string>();

/** The key that we gave a job. There is none if its caller brought one. */
export const givenKeyOf = (job: Job): string | undefined => givenKeys.get(job);

/** The job's request with a key of ours, if its rule asks for one. */
function withKey(job: Job<KeySettings>): Captured {
  const { request } = job;
  const { idempotencyKey } = job.route.settings;
  // The browser drops the header under `no-cors`, and the write would only seem safe to repeat.
  if (!idempotencyKey || !isWrite(job) || request.init?.mode === 'no-cors' || hasKey(job)) return request;
  const key = idempotencyKey === true ? `"${randomId()}"` : randomId();
  givenKeys.set(job, key);
  // `withHeaders` would make and list a second `Headers`, which is slow in a burst of stored writes.
  const headers = new Headers(request.init?.headers);
  headers.set(keyHeaderOf(job), key);
  return { ...request, init: { ...request.init, headers } };
}

/** Gives writes the keys that make them safe to repeat. */
export const idempotencyKeys: Feature<{ settings: KeySettings }> = {
  name: 'idempotencyKeys',
  checks: {
    settings: {
      idempotencyKey: either(aBoolean, ['a header name', (name) => typeof name === 'string' && /^[\w-]+$/.test(name)]),
    },
  },
  setUp(core) {
    const hear = watchForBlockedKeys(core);
    return { accept: withKey, onVerdict: (job, { result }) => void (givenKeys.has(job) && hear(job, result)) };
  },
};
