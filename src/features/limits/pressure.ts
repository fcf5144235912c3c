import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import type { Endpoint } from '../../core/scope.js';

/** The other requests that are like one request. */
export interface Company {
  /** How many wait or run, as far as it is worth counting. */
  unfinished: number;
  /** When those succeeded that did so in the last few seconds. */
  successes: number[];
}

/** Tells how hard we are pressing one part of an API. */
export interface Pressure {
  noteSuccess(job: Job, now: number): void;
  companyOf(job: Job, now: number, counts: (other: Job) => boolean): Company;
}

interface Sent extends Endpoint {
  origin: string | undefined;
}

const FEW_SECONDS = 5000;
const SUCCESSES_KEPT = 64;
const MOST_LOOKED_AT = 200;
/** So many paths that differ in one segment differ in an id, however it is spelled. */
const MANY_SIBLINGS = 8;

/** Names with a digit, such as `v2`, `oauth2` and `2fa`. */
const NAME = /^(v\d+|[a-z]+\d[a-z]*|\d[a-z]+)$/;

/** A route with its ids left out: every segment that has a digit and is no name. */
export const withoutIds = ({ method, path }: Endpoint): Endpoint => ({
  method,
  path: path.replace(/[^/]+/g, (segment) => (/\d/.test(segment) && !NAME.test(segment) ? '*' : segment)),
});

export const shapeOf = (endpoint: Endpoint): string => `${endpoint.method} ${withoutIds(endpoint).path}`;

function isSibling(one: Endpoint, other: Endpoint): boolean {
  const [own, theirs] = [one.path.split('/'), other.path.split('/')];
  return own.length === theirs.length && own.filter((segment, index) => segment !== theirs[index]).length <= 1;
}

export function createPressure({ jobs }: Core): Pressure {
  const successes: (Sent & { time: number })[] = [];
  let noted = 0;

  return {
    noteSuccess({ request: { origin, method, path } }, time) {
      successes[noted++ % SUCCESSES_KEPT] = { origin, method, path, time };
    },
    companyOf(job, now, counts) {
      const { request } = job;
      const others = new Set<Job>();
      for (const call of job.lane.budgets[0]!.calls) if (others.add(call.job).size > MOST_LOOKED_AT / 2) break;
      for (const other of jobs.all) if (others.add(other).size > MOST_LOOKED_AT) break;
      const isNear = ({ origin, method }: Sent): boolean => origin === request.origin && method === request.method;
      const unfinished = [...others].filter((other) => other !== job && !other.outcome && counts(other));
      const near: Sent[] = unfinished.map((other) => other.request).filter(isNear);
      const recent = successes.filter((success) => isNear(success) && success.time > now - FEW_SECONDS);
      // A POST's last segment is mostly an action, such as `login`, and other actions that have succeeded make it no id.
      const action =
        request.method === 'POST' ? request.path.slice(request.path.lastIndexOf('/', request.path.length - 2)) : '';
      const siblings = [...near, ...recent.filter(({ path }) => path.endsWith(action))].filter((other) =>
        isSibling(request, other),
      );
      const hasNamedIds = new Set(siblings.map(({ path }) => path)).size >= MANY_SIBLINGS;
      const shape = shapeOf(request);
      const isAlike = (other: Sent): boolean => shapeOf(other) === shape || (hasNamedIds && isSibling(request, other));
      return { unfinished: near.filter(isAlike).length, successes: recent.filter(isAlike).map(({ time }) => time) };
    },
  };
}
