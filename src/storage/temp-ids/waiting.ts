import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Outcome, Wait } from '../../core/model.js';
import { deadlineOf, expired } from '../../core/patience.js';
import { failure, gaveUp } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { DependencyError } from '../../errors.js';
import { userOf } from '../../features/users.js';
import type { Needs } from './needs.js';

/** Keeps a job back until the creates that it needs have succeeded, or ends it. */
export interface Waiting {
  /** What stops a job, as far as this tab knows. */
  objectionTo(this: void, job: Job): Wait | Outcome | undefined;
  /** Acts on that now, so that a ticket shows why it waits. */
  review(this: void, job: Job): void;
  /** Whether a job has all its real ids. If not, it has been held or ended. */
  admit(job: Job): boolean;
}

function withoutCreate(job: Job, temporary: string): Outcome {
  const why = `the request that creates ${temporary} has failed, was aborted or was never made`;
  return gaveUp(failure(errorFor(job, DependencyError, why)), 'dependency-failed');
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
  function objectionTo(job: Job): Wait | Outcome | undefined {
    const create = needs
      .unresolvedIn(job)
      .map(createOf)
      .find((other) => other && canWaitFor(job, other));
    if (!create) return undefined;
    // A create that is not stored gives up by itself.
    const until = jobs.isDurable(create) ? deadlineOf(job, jobs.isDurable(job), 0) : Infinity;
    return until <= clock.now() ? expired(job) : needs.waitFor(job, until < Infinity ? until : undefined);
  }

  function stop(job: Job, objection: Wait | Outcome | undefined): void {
    if (objection?.kind === 'wait') jobs.wait(job, objection);
    else if (objection) jobs.end(job, objection);
  }

  return {
    objectionTo,
    review(job) {
      if (jobs.all.has(job) && !job.outcome && job.phase !== 'running') stop(job, objectionTo(job));
    },
    admit(job) {
      const [unresolved] = needs.unresolvedIn(job);
      if (!unresolved) return true;
      stop(job, objectionTo(job) ?? withoutCreate(job, unresolved));
      return false;
    },
  };
}
