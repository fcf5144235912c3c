import type { Host } from '../queue/host.js';
import { failure, type Caller, type Job } from '../queue/job.js';

/** From here on `job` only passes things along between its caller and the original. */
export function relay(host: Host, job: Job, original: Job, abandon: (job: Job) => void): void {
  const caller: Caller = {
    resolve: (value) => host.end(job, { value }),
    reject: (error) => host.end(job, failure(error)),
    get isDeaf(): boolean | undefined {
      return job.caller?.isDeaf;
    },
  };
  original.caller = caller;
  host.hold(job, 'storage');
  job.keeper = {
    ...original.keeper!,
    abandon(reason) {
      original.caller = undefined;
      abandon(original);
      host.answer(job, failure(reason));
      host.end(job, {});
    },
    settle(outcome) {
      if (original.caller === caller) host.end(original, outcome);
      host.finish(job, outcome);
    },
  };
}
