import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Hold } from '../../core/model.js';
import { StorageError } from '../../errors.js';
import type { Captured } from '../../http/capture.js';
import type { Write } from './writes.js';

const TRY_AGAIN_AFTER = 30_000;

/** Holds a restored request if `prepare` has not supplied a header that was left off the disk. Returns whether it did. */
export function holdForOmittedHeader(core: Core, hold: Hold, { job, entry }: Write, request: Captured): boolean {
  const missing = entry?.omitted?.find((name) => !request.init?.headers?.has(name));
  if (!missing) return false;
  const why = `it waits, since its "${missing}" header was kept off the disk and prepare has not supplied it again`;
  core.report(errorFor(job, StorageError, why), job);
  hold.add(job, core.clock.now() + TRY_AGAIN_AFTER);
  return true;
}
