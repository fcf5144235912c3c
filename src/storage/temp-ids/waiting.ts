import type { Core } from '../../core/feature.js';
import type { Hold, Job, Outcome, Wait } from '../../core/model.js';
import { deadlineOf, expired } from '../../core/patience.js';
import { isWrite } from '../../core/safety.js';
import { dependencyFailed } from '../../features/ordering/ordering.js';
import { userOf } from '../../features/users.js';
import type { Needs } from './needs.js';

/** Keeps a job back until the creates that it needs have succeeded, or ends it. */
export interface Waiting {
  /** What stops a job, as far as this tab knows. */
  objectionTo(this: void, job: Job): Wait | Outcome | undefined;
  /** Acts on that now, so that a ticket shows why it waits. */
  review(this: void, job: Job): void;
  /** There is news of this id, so the jobs that need it look again. */
  reconsider(temporary: string): void;
  /** Whether a job has all its real ids. If not, it has been held or ended. */
  admit(job: Job): boolean;
}

/** A later create may be waiting for this very write. */
const canWaitFor = (job: Job, create: Job): boolean =>
  userOf(create) === userOf(job) && (create.serial < job.serial || !isWrite(job));

/** `createOf` gives the unfinished job, of any tab, that creates an id. */
export function createWaiting(
  { jobs, clock }: Core,
  needs: Needs,
  createOf: (temporary: string) => Job | undefined,
): Waiting {
  const holds = new WeakMap<Job, Hold>();

  function objectionTo(job: Job): Wait | Outcome | undefined {
    const create = needs
      .unresolvedIn(job)
      .map(createOf)
      .find((other) => other && canWaitFor(job, other));
    if (!create) return undefined;
    // A create that is not stored gives up by itself.
    const until = jobs.isDurable(create) ? deadlineOf(job, jobs.isDurable(job), 0) : Infinity;
    if (until <= clock.now()) return expired(job);
    // A job can be taken along in spite of a hold that it has, but a new one always stops it.
    holds.get(job)?.release(job);
    holds.set(job, jobs.createHold('sequence'));
    return { kind: 'wait', hold: holds.get(job)!, until: until < Infinity ? until : undefined };
  }

  function stop(job: Job, objection: Wait | Outcome | undefined): void {
    if (objection?.kind === 'wait') jobs.wait(job, objection);
    else if (objection) jobs.end(job, objection);
  }

  function review(job: Job): void {
    if (jobs.all.has(job) && !job.outcome && job.phase !== 'running') stop(job, objectionTo(job));
  }

  return {
    objectionTo,
    review,
    reconsider(temporary) {
      for (const job of needs.update(temporary)) {
        holds.get(job)?.release(job);
        review(job);
      }
    },
    admit(job) {
      const [unresolved] = needs.unresolvedIn(job);
      if (!unresolved) return true;
      const why = `the request that creates ${unresolved} has failed, was aborted or was never made`;
      stop(job, objectionTo(job) ?? dependencyFailed(job, why));
      return false;
    },
  };
}
