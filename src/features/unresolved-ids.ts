import type { Core } from '../core/feature.js';
import type { Job } from '../core/model.js';

/** A temporary id that the job still waits for. There is none without `tempIds`. */
export const unresolvedIdOf = (core: Core, job: Job): string | undefined =>
  core.peer<{ unresolvedIn(job: Job): readonly string[] }>('tempIds')?.unresolvedIn(job)[0];
