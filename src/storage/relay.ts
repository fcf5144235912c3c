import type { Host } from '../queue/host.js';
import { failure, type Job, type Outcome } from '../queue/job.js';

/** From here on `job` only passes things along between its caller and the original. */
export function relay(host: Host, job: Job, original: Job, abandon: (job: Job) => void): void {
  function finish(outcome: Outcome): void {
    host.end(job, outcome);
    host.finish(job, outcome);
  }

  original.caller = {
    resolve: (value) => finish({ value }),
    reject: (error) => finish(failure(error)),
    get isDeaf(): boolean | undefined {
      return job.caller?.isDeaf;
    },
  };
  host.hold(job, 'storage');
  job.keeper = {
    ...original.keeper!,
    abandon(reason) {
      original.caller = undefined;
      abandon(original);
      host.answer(job, failure(reason));
      finish({});
    },
    settle(outcome) {
      // Only its ticket speaks for the original, which may be on its way while this one seems to wait in vain.
      if (original.caller && !outcome.reason && !host.isClosed) host.end(original, outcome);
    },
  };
}
