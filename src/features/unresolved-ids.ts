import type { Core } from '../core/feature.js';
import type { Job } from '../core/model.js';
import type { Port } from '../core/port.js';

export const UNRESOLVED_IDS: Port<(job: Job) => readonly string[]> = Symbol();

/** A temporary id that the job still waits for. There is none without `tempIds`. */
export const unresolvedIdOf = (core: Core, job: Job): string | undefined => core.peer(UNRESOLVED_IDS)?.(job)[0];
