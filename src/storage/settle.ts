import { hasFailed, replyOf, type Job, type Outcome } from '../queue/job.js';
import { ClosedError } from '../request/errors.js';
import { copyReply } from './codec.js';
import type { Draft } from './draft.js';
import { REQUEST, TAB } from './format.js';
import { entryOf, insist, update, type Filed, type Shelf } from './shelf.js';

// Rewriting a table this small is cheap enough to do whenever the outbox empties.
const SMALL_TABLE = 100;

export function remove({ filed, log }: Shelf, draft: Draft, id: string): void {
  draft.set(REQUEST + id);
  draft.shouldScrub ||= filed.size === 1 && log.table.size < SMALL_TABLE;
}

/** Returns the step that writes what a job came to. */
async function stepFor(shelf: Shelf, id: string, job: Job, outcome: Outcome): Promise<(draft: Draft) => void> {
  const { host, presence, handlers } = shelf;
  if (!outcome.isFinal && !outcome.reason) return (draft) => remove(shelf, draft, id);
  const response = replyOf(job, outcome);
  const isHeard = job.caller && !job.caller.isDeaf;
  const reason = outcome.reason ?? (hasFailed(job, outcome) && !isHeard ? 'rejected' : undefined);
  const isUnhandled = !!response && !outcome.reason && (handlers.size > 0 || !job.caller);
  const packReply = response && (reason || isUnhandled) ? await copyReply(response, job.user) : undefined;

  return (draft) => {
    const entry = entryOf(draft, id);
    // A tab that was frozen in flight may still learn what its adopter could not.
    const isOurs = entry?.endedAt
      ? entry.reason === 'unknown-outcome' && !outcome.reason
      : entry?.owner === presence.tab;
    if (!entry || !isOurs) return;
    if (!reason && !isUnhandled) return remove(shelf, draft, id);
    update(draft, id, {
      endedAt: host.clock.now(),
      reason,
      reply: packReply?.(draft),
      isUnhandled,
      owner: isUnhandled && handlers.size ? presence.tab : undefined,
      caller: entry.caller !== presence.tab && draft.get(TAB + entry.caller) ? entry.caller : undefined,
    });
  };
}

/**
 * Writes a job's outcome, and only then tells the caller, who may well leave the page on hearing it.
 * The job is finished when the change comes back from the log.
 */
export async function settle(shelf: Shelf, filed: Filed, job: Job, outcome: Outcome): Promise<void> {
  const { host } = shelf;
  if (filed.isRecorded) return;
  if (!outcome.isFinal && !outcome.reason) host.answer(job, outcome);
  // Its own write comes first, and so does that of a request that replaces it.
  if (!outcome.isFinal) await shelf.written;
  if (job.keeper && !(outcome.error instanceof ClosedError)) {
    const step = await stepFor(shelf, filed.id, job, outcome);
    await (filed.record = () => insist(shelf, step))();
  }
  host.answer(job, outcome);
  if (!job.keeper || host.isClosed) host.finish(job, outcome);
}
