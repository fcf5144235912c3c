import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Outcome, Wait } from '../../core/model.js';
import { deadlineOf, expired } from '../../core/patience.js';
import { failure, gaveUp } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { DependencyError } from '../../errors.js';
import { userOf } from '../../features/users.js';
import type { Dependents } from './dependents.js';

/** What this tab knows of the creates. */
export interface Creates {
  /** The unfinished job, of any tab, that creates this id. */
  jobFor(this: void, temporary: string): Job | undefined;
  /** The id whose failed create this job fails with. */
  failedFor(job: Job): string | undefined;
}

/** Keeps a job back until the creates that it needs have succeeded, or ends it. */
export interface Waiting {
  /** What stops a job, as far as this tab knows. */
  objectionTo(this: void, job: Job): Wait | Outcome | undefined;
  /** Acts on that now. It cannot be left to the gate: a create's retry brings back only what has failed by then. */
  review(this: void, job: Job): void;
  /** Whether a job has all its real ids. If not, it has been held or ended. */
  admit(job: Job): boolean;
}

const withoutCreate = (job: Job, temporary: string, why: string): Outcome =>
  gaveUp(failure(errorFor(job, DependencyError, `the request that creates ${temporary} ${why}`)), 'dependency-failed');

/** A later create may be waiting for this very write. */
const canWaitFor = (job: Job, create: Job): boolean =>
  userOf(create) === userOf(job) && (create.serial < job.serial || !isWrite(job));

export function createWaiting({ jobs, clock }: Core, dependents: Dependents, creates: Creates): Waiting {
  function objectionTo(job: Job): Wait | Outcome | undefined {
    const failed = creates.failedFor(job);
    if (failed) return withoutCreate(job, failed, 'has failed');
    const create = dependents
      .unresolvedIn(job)
      .map(creates.jobFor)
      .find((other) => other && canWaitFor(job, other));
    if (!create) return undefined;
    // A create that is not stored gives up by itself.
    const until = jobs.isDurable(create) ? deadlineOf(job, jobs.isDurable(job), 0) : Infinity;
    return until <= clock.now() ? expired(job) : dependents.waitFor(job, until < Infinity ? until : undefined);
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
      const [unresolved] = dependents.unresolvedIn(job);
      if (!unresolved) return true;
      stop(job, objectionTo(job) ?? withoutCreate(job, unresolved, 'has failed, was aborted or was never made'));
      return false;
    },
  };
}
