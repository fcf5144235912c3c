// A refusal in a backlog comes from our own pace, so it is waited out. A lone one may be a locked account or a wrong
// code, where asking again and again does harm.
import { collectionOf } from '../http/address.js';
import { obtain } from '../utils/maps.js';
import type { Clock } from './clock.js';
import type { Job, Phase } from './model.js';
import { isWrite } from './safety.js';

export interface Backlog {
  onMove(this: void, job: Job, from: Phase): void;
  noteSuccess(job: Job): void;
  /** Whether enough others with its method and collection wait, run or have just succeeded. Once in, it stays in. */
  has(job: Job): boolean;
  /** When one of them last succeeded, or else when one was first refused. */
  progressAt(job: Job): number;
}

/** The unfinished jobs with one method and collection. */
interface Group {
  key: string;
  size: number;
  /** The jobs that were called up to this one are in a backlog. */
  lastSerial: number;
  progressAt?: number;
}

const OTHER_WRITES = 4;
const RECENT = 5000;
const SUCCESSES_KEPT = 64;

/** The success of POST /auth/refresh has no bearing on POST /auth/login. */
const successKeyOf = ({ request }: Job, { key }: Group): string =>
  request.method === 'POST' ? key + request.path : key;

export function createBacklog(clock: Clock): Backlog {
  const groups = new Map<string, Group>();
  const groupOf = new Map<Job, Group>();
  const successes: [key: string, time: number][] = [];

  function weigh(job: Job, group: Group, succeeded: number): void {
    if (group.size + succeeded > (isWrite(job) ? OTHER_WRITES : 1)) {
      group.lastSerial = Math.max(group.lastSerial, job.serial);
    }
  }

  return {
    onMove(job, from) {
      if (from === 'new') {
        // A GraphQL mutation has the method and path of the queries beside it, and is not one of them.
        const key = job.request.method + isWrite(job) + collectionOf(job.request);
        const group = obtain(groups, key, () => ({ key, size: 0, lastSerial: -1 }));
        groupOf.set(job, group);
        group.size++;
        weigh(job, group, 0);
      }
      if (job.phase !== 'ended') return;
      const group = groupOf.get(job)!;
      groupOf.delete(job);
      if (!--group.size) groups.delete(group.key);
    },
    noteSuccess(job) {
      const group = groupOf.get(job);
      if (!group) return;
      group.progressAt &&= clock.now();
      if (successes.push([successKeyOf(job, group), clock.now()]) > SUCCESSES_KEPT) successes.shift();
    },
    progressAt: (job) => (groupOf.get(job)!.progressAt ??= clock.now()),
    has(job) {
      const group = groupOf.get(job);
      if (!group) return false;
      const own = successKeyOf(job, group);
      weigh(job, group, successes.filter(([key, time]) => key === own && time > clock.now() - RECENT).length);
      return job.serial <= group.lastSerial;
    },
  };
}
