import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import type { OutboxOptions } from '../../features/without-storage.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Write } from './writes.js';

/** Answers the caller of a stored request that is slow, before its client's timeout does. The request goes on. */
export function acceptIfSlow({ clock, jobs }: Core, write: Write): void {
  const { id } = write;
  const job: Job<object, OutboxOptions> = write.job;
  const { acceptAfter } = job.options;

  async function accept(): Promise<void> {
    await write.persisted;
    if (job.outcome) return;
    const response = Response.json({ stored: id }, { status: 202, headers: { 'sluice-stored': id } });
    jobs.answer(job, { kind: 'reply', response });
  }

  if (typeof acceptAfter === 'number') write.acceptTimer = clock.after(acceptAfter, () => void unwatched(accept()));
}
