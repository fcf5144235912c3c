import { failure, isWaiting, type Job, type Outcome } from '../queue/job.js';
import type { Shelf } from './shelf.js';
import { abandon, abandoned } from './targets.js';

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
  job.keeper = {
    ...original.keeper!,
    abandon(reason) {
      original.caller = undefined;
      abandon(shelf, original);
      host.answer(job, failure(reason));
      finish({});
    },
    settle(outcome) {
      // Only a ticket may end an original that is on its way. Otherwise this one waits for what that comes to.
      // One that another tab has queued again and adopted never enters this queue, and must not hold up `close()`.
      if (original.caller && (outcome.reason ? isWaiting(original) : !host.isClosed || original.phase !== 'running'))
        host.end(original, outcome);
      else if (outcome.reason) original.options.maxWait = 0;
    },
  };
  // The retry may have timed out in its turn.
  if (abandoned.has(job)) job.keeper.abandon(undefined);
  else if (original.phase === 'ended') host.answer(original, original.outcome!);
}
