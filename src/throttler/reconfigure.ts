import type { Host } from '../queue/host.js';
import { failure } from '../queue/job.js';
import { place } from '../queue/new-job.js';
import type { Router } from './router.js';

/** Moves every unfinished job under new rules. Budgets keep their counts. */
export function reconfigure(host: Host, router: Router): void {
  host.routeFor = router;
  host.lanes.reset();
  for (const job of host.jobs) {
    // One job's end can be another's.
    if (!host.jobs.has(job)) continue;
    try {
      host.reshuffle(job, () => place(host, job, router(job.request, job.request.method)));
    } catch (error) {
      host.end(job, failure(error, 'rejected'));
    }
  }
  host.releaseAll('server');
}
