// A backlog is several requests with one method and collection, such as the PUTs of an import.
// A refusal in a backlog comes from our own pace, so it is waited out. A lone one may be a locked account or a wrong
// code, where asking again and again does harm.
import { collectionOf } from '../http/address.js';
import { obtain } from '../utils/maps.js';
import type { Clock } from './clock.js';
import type { Job, Peers, Phase } from './model.js';
import { isWrite } from './safety.js';

export interface Backlog {
  onMove(this: void, job: Job, from: Phase): void;
  noteSuccess(job: Job, time: number): void;
  /** Whether enough others like it wait, run or have just succeeded. Once true for a job, it stays true. */
  has(job: Job): boolean;
  /** When one of them last succeeded, or else when one was first refused. */
  progressAt(job: Job): number;
}

const OTHER_WRITES = 4;
const RECENT = 5000;
const SUCCESSES_KEPT = 64;

/** The success of POST /auth/refresh has no bearing on POST /auth/login. */
const successKeyOf = ({ request }: Job, { key }: Peers): string =>
  request.method === 'POST' ? key + request.path : key;

export function createBacklog(clock: Clock): Backlog {
  const groups = new Map<string, Peers>();
  const successes: [key: string, time: number][] = [];
  let noted = 0;

  function markIfBacklog(job: Job, peers: Peers, succeeded: number): void {
    if (peers.size + succeeded > (isWrite(job) ? OTHER_WRITES : 1)) {
      peers.lastSerial = Math.max(peers.lastSerial, job.serial);
    }
  }

  return {
    onMove(job, from) {
      if (from === 'new') {
        // A GraphQL mutation has the method and path of the queries beside it, and is not one of them.
        const key = job.request.method + isWrite(job) + collectionOf(job.request);
        job.peers = obtain(groups, key, () => ({ key, size: 0, lastSerial: -1 }));
        job.peers.size++;
        markIfBacklog(job, job.peers, 0);
      }
      if (job.phase === 'ended' && !--job.peers!.size) groups.delete(job.peers!.key);
    },
    noteSuccess(job, time) {
      const { peers } = job;
      if (!peers) return;
      peers.progressAt &&= time;
      successes[noted++ % SUCCESSES_KEPT] = [successKeyOf(job, peers), time];
    },
    progressAt: ({ peers }) => (peers!.progressAt ??= clock.now()),
    has(job) {
      const { peers } = job;
      if (!peers) return false;
      const own = successKeyOf(job, peers);
      markIfBacklog(job, peers, successes.filter(([key, time]) => key === own && time > clock.now() - RECENT).length);
      return job.serial <= peers.lastSerial;
    },
  };
}
