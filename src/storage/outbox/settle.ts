import type { Core } from '../../core/feature.js';
import type { Job, Outcome, Result } from '../../core/model.js';
import { responseOf } from '../../core/results.js';
import { abortable } from '../../features/copies.js';
import type { Disk } from './disk.js';
import { isDone, isStillGoing } from './entry.js';
import type { InsistentStep } from './insist.js';
import { createOutcomes } from './outcomes.js';
import type { Results } from './results.js';
import type { Write } from './writes.js';

/** A caller that has aborted does not wait longer than this for a disk or another tab that is held up. */
const LONGEST_ABORT = 5000;

const nextChangeOf = (write: Write): Promise<void> => new Promise((resolve) => (write.onChange = resolve));

/** The attempt has gone without its caller's signal, which must still stop the body that the caller reads. */
function answerFor({ request, answer }: Job, { result }: Outcome): Result {
  const response = responseOf(result);
  const signal = request.init?.signal;
  return response && signal && !answer ? { kind: 'reply', response: abortable(response, signal, () => {}) } : result;
}

/**
 * Returns what settles a stored job. Its outcome becomes a command, the command changes the log, and only then is the
 * caller told, who may well leave the page on hearing it. It resolves when the entry says that later writes may go.
 */
export function createSettle(
  { clock, jobs }: Core,
  disk: Disk,
  results: Results,
): (write: Write, outcome: Outcome) => Promise<void> {
  const { presence, commands, insist } = disk;
  const { canRecord, stepFor } = createOutcomes(clock, disk, results);

  /** A reply that its caller has got from another tab is not kept for a handler that may never come. */
  function acknowledge({ id, entry }: Write, hadCaller: boolean): void {
    if (entry?.caller !== presence.tab || !isDone(entry)) return;
    const isSpent = hadCaller && !entry.owner && !results.handlers.size;
    void insist((draft) => commands.update(draft, id, { caller: undefined, ...(isSpent && { isUnhandled: false }) }));
  }

  return async (write, outcome) => {
    const { job } = write;
    const hadCaller = !job.answer;
    const isCancelled = outcome.kind === 'cancelled';
    let step: InsistentStep | undefined;

    function stopWaiting(): void {
      jobs.answer(job, outcome.result);
      write.onChange?.();
    }

    const timer = isCancelled ? clock.after(LONGEST_ABORT, stopWaiting) : undefined;
    while (write.stage === 'unseen') await nextChangeOf(write);
    while (write.stage === 'seen') {
      // If the disk fails, the caller is told all the same, and the step goes on trying.
      if (canRecord(write.entry, outcome) && (await insist((step ??= await stepFor(write, outcome))))) continue;
      if (!isCancelled || !isStillGoing(write.entry)) jobs.answer(job, answerFor(job, outcome));
      if (write.stage !== 'seen' || jobs.isClosed || (job.answer && !results.isOpen(write.entry))) break;
      await nextChangeOf(write);
    }
    clock.cancel(timer);
    acknowledge(write, hadCaller);
  };
}
