import type { Job } from './job.js';

/** A set of jobs in the order they were added. The jobs hold the links, which is several times as fast as a `Set`. */
export class Roster {
  size = 0;
  #oldest: Job | undefined;
  #newest: Job | undefined;

  has(job: Job): boolean {
    return job === this.#oldest || !!job.older;
  }

  add(job: Job): void {
    if ((job.older = this.#newest)) job.older.newer = job;
    else this.#oldest = job;
    this.#newest = job;
    this.size++;
  }

  delete(job: Job): void {
    const { older, newer } = job;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    job.older = job.newer = undefined;
    this.size--;
  }

  /** Goes through a copy, so that jobs can end meanwhile. */
  [Symbol.iterator](): Iterator<Job> {
    const jobs: Job[] = [];
    for (let job = this.#oldest; job; job = job.newer) jobs.push(job);
    return jobs.values();
  }
}
