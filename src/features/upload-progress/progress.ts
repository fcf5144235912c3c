import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import type { Port } from '../../core/port.js';

/** How much of a request's body its latest attempt has sent, in bytes. */
export interface Progress {
  readonly loaded: number;
  readonly total: number;
}

export const PROGRESS: Port<(job: Job) => Progress | undefined> = Symbol();

export const progressOf = (core: Core, job: Job): Progress | null => core.peer(PROGRESS)?.(job) ?? null;
