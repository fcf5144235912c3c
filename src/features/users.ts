import type { Core, Feature } from '../core/feature.js';
import { errorFor } from '../core/job.js';
import type { Job } from '../core/model.js';
import { cancelled } from '../core/results.js';
import { UserChangedError } from '../errors.js';
import { baseUrl } from '../http/address.js';
import { aFunction, refuse } from '../utils/check.js';
import { orUndefined } from '../utils/or-undefined.js';

/** `null` is nobody. */
export type User = string | null;

export interface UserOptions {
  /** Who is signed in; `null` for nobody. Read at each call and before each send. Storing needs it. */
  user?: () => User;
}

export interface UserMembers {
  /** Who is signed in, as the `user` option tells it; `null` without that option. */
  user(this: void): User;
}

const owners = new WeakMap<Job, User>();

/** Who was signed in when the job was called. */
export const userOf = (job: Job): User => owners.get(job) ?? null;

export function setUserOf(job: Job, user: User): void {
  if (user !== null) owners.set(job, user);
}

/** Throws what the app's function throws. */
export function currentUser({ options }: Core<UserOptions>): User {
  const user = options.user ? options.user() : null;
  return user === null || typeof user === 'string' ? user : refuse('user', 'what it returns', 'a string or null', user);
}

/** While `user()` throws it is nobody, not even the signed-out user, so stored requests wait. */
export const signedInUser = (core: Core): User | undefined => orUndefined(() => currentUser(core));

/** Whether a job may be shown to, and sent as, this user. One made while signed out is anybody's, unless stored. */
export const belongsTo = (core: Core, job: Job, user: User): boolean =>
  userOf(job) === user || (userOf(job) === null && !core.jobs.isDurable(job));

/**
 * Whether requests of one user may share a call. A page has one visitor. A server has many at once, whose cookies a
 * framework's `fetch` or a `prepare` may take from async context, so there only `user` can tell them apart.
 */
export const mayShare = ({ options }: Core<UserOptions>): boolean => !!options.user || !!baseUrl();

/** Keeps a request from being sent as, batched with or shown to anyone but the user who made it. */
export const users: Feature<{ options: UserOptions; members: UserMembers }> = {
  name: 'users',
  checks: { options: { user: aFunction } },
  setUp(core) {
    const members = { user: () => currentUser(core) };
    if (!core.options.user) return { members };
    const isServer = !baseUrl();
    let lastUser: User | undefined;
    return {
      members,
      accept(job) {
        const user = currentUser(core);
        setUserOf(job, user);
        // What a server told one user to wait for may not hold for the next.
        if (!isServer && lastUser !== undefined && user !== lastUser) core.dispatcher.retryNow();
        lastUser = user;
      },
      gate(job) {
        // On a server `user` may read async context, which is the job's own only once it runs.
        if (isServer && job.phase !== 'running') return undefined;
        // A durable job waits for its user to come back.
        if (core.jobs.isDurable(job) || belongsTo(core, job, currentUser(core))) return undefined;
        return cancelled(errorFor(job, UserChangedError, 'its user has signed out'));
      },
      claim(job, request) {
        if (isServer) core.jobs.admit(job);
        return request;
      },
    };
  },
};
