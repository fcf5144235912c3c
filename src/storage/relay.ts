import { failure, isWaiting, type Job, type Outcome } from '../queue/job.js';
import type { Shelf } from './shelf.js';
import { abandon, abandoned, join } from './targets.js';

/** From here on `job` only passes things along between its caller and the original. */
export function relay(shelf: Shelf, job: Job, original: Job): void {
  const { host } = shelf;

  function finish(outcome: Outcome): void {
    host.end(job, outcome);
    host.finish(job, outcome);
  }

  abandoned.delete(original);
  // Should it have to go unstored, the signal of the caller that gave up must not stop it.
  original.isShared = true;
  original.caller = {
    resolve: (value) => finish({ value }),
    reject: (error) => finish(failure(error)),
    get isDeaf(): boolean | undefined {
      return job.caller?.isDeaf;
    },
  };
  host.hold(job, 'storage');
  // The write has the original's place in the order, and no second one.
  host.ordering.withdraw(job, {});
  host.reshuffle(job, () => (job.leader = original));
  job.keeper = {
    ...original.keeper!,
    abandon(reason) {
      original.caller = undefined;
      abandon(shelf, original);
      host.answer(job, failure(reason));
      finish({});
    },
    settle(outcome) {
      if (!original.caller) return;
      const isByTicket = !outcome.reason && !host.isClosed;
      // Only a ticket may end an original that is another tab's, or on its way. For the latter this one waits.
      if (!isByTicket && shelf.filed.get(original.id!)?.entry?.owner !== shelf.presence.tab)
        job.keeper!.abandon(outcome.error);
      else if (isByTicket || isWaiting(original)) host.end(original, outcome);
    },
  };
  // The retry may have timed out or failed in its turn, and the next one must find the original.
  join(shelf, job);
  if (abandoned.has(job) || job.outcome) job.keeper.abandon(undefined);
  else if (original.phase === 'ended') host.answer(original, original.outcome!);
}
