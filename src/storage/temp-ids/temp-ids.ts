import type { Core, Feature } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Outcome, Verdict } from '../../core/model.js';
import { gaveUp, hasFailed, isSuccess, responseOf } from '../../core/results.js';
import { SluiceError } from '../../errors.js';
import { askAbout } from '../../features/call-hook.js';
import { UNRESOLVED_IDS } from '../../features/unresolved-ids.js';
import { currentUser, userOf, type User } from '../../features/users.js';
import { isStream, type Captured } from '../../http/capture.js';
import { toRequest, withChanges } from '../../http/changes.js';
import { withReadableForm } from '../../http/form.js';
import { readRequest } from '../../http/read-body.js';
import { aFunction, orUnset, refuse } from '../../utils/check.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import { isPending, type Entry } from '../outbox/entry.js';
import { failedAs } from '../outbox/mirror.js';
import { OUTBOX } from '../outbox/shared.js';
import { isRealId, usualIdOf } from './id-in-reply.js';
import {
  createTempId,
  isJsonOrForm,
  isTempId,
  mentionsIn,
  replaceInBody,
  replaceInUrl,
  typeOf,
  type RealId,
} from './mentions.js';
import { createNeeds } from './needs.js';
import { followOvertaken } from './overtaken.js';
import { createRealIds } from './real-ids.js';
import { createsOf, linkStoredRequests } from './stored-links.js';
import { createWaiting } from './waiting.js';

export interface TempIdSettings {
  /** Finds the real id in a copy of a create's reply. Default: the JSON `id`, or else the end of `Location`. */
  idOf?: ((response: Response) => RealId | undefined | Promise<RealId | undefined>) | false;
}

export interface TempIdOptions {
  /** The temporary id, from `tempId()`, of what this request creates. */
  creates?: string | false;
}

export interface TempIdMembers {
  /** A new id, to use in URLs, JSON and forms until the server has given the real one, and afterwards too. */
  tempId(this: void): string;
  /** What the server calls it; `undefined` until the current user's create has succeeded. */
  realId(this: void, temporary: string): RealId | undefined;
}

/** The fields of a form inside a `Request` can be seen only by reading its files too. */
const LARGEST_HIDDEN_FORM = 32 * 2 ** 20;

/** A create may name its own id. */
const idsIn = (request: Job | Entry, url: string, body?: unknown, headers?: Headers): string[] =>
  mentionsIn(url, body, typeOf(headers)).filter((id) => id !== createsOf(request));

/** Lets requests name a thing before the server has created it. */
export const tempIds: Feature<{ requestOptions: TempIdOptions; settings: TempIdSettings; members: TempIdMembers }> = {
  name: 'tempIds',
  checks: {
    requestOptions: { creates: orUnset(['an id from tempId()', isTempId]) },
    settings: { idOf: orUnset(aFunction) },
  },
  setUp(core: Core) {
    const { jobs } = core;
    const outbox = core.peer(OUTBOX);
    /** This tab's unfinished creates, stored or not. */
    const creates = new Map<string, Job>();
    /** For each create that has succeeded, the id in its reply. */
    const foundIds = new WeakMap<Job, RealId>();
    /** For each job that was given a `FormData`, whether one of its fields is a temporary id. */
    const formHasIds = new WeakMap<Job, boolean>();
    const links = outbox && linkStoredRequests(outbox);
    const realIds = createRealIds(
      core,
      outbox,
      (temporary, user) => !!links?.dependentsOf(temporary, user).length,
      onLearned,
    );
    const lookUpFor = (job: Job) => (temporary: string) =>
      temporary === createsOf(job) ? undefined : realIds.get(temporary, userOf(job));
    const urlOf = ({ url, user }: Pick<Entry, 'url' | 'user'>): string =>
      replaceInUrl(url, (temporary) => realIds.get(temporary, user));
    const overtaken = outbox && followOvertaken(outbox, urlOf);
    const needs = createNeeds(core, lookUpFor);
    const waiting = createWaiting(
      core,
      needs,
      (temporary) => creates.get(temporary) ?? outbox?.jobOf(links!.createOf(temporary) ?? ''),
    );

    function onLearned(temporary: string, user: User): void {
      links?.dependentsOf(temporary, user).forEach(outbox!.entries.regroup);
      waiting.reconsider(temporary);
    }

    async function withRealIds(job: Job, request: Captured, body: unknown): Promise<Captured> {
      // Another tab may have made the create a moment ago.
      if (outbox && needs.unresolvedIn(job).length) await unwatched(outbox.log.transact(() => {}));
      if (!waiting.admit(job)) return request;
      const lookUp = lookUpFor(job);
      return withChanges(request, {
        url: replaceInUrl(request.url, lookUp),
        body: replaceInBody(body, typeOf(request.init?.headers), lookUp),
      });
    }

    function rewrite(job: Job, request: Captured, body: unknown): Captured | Promise<Captured> {
      const ids = idsIn(job, request.url, body, request.init?.headers);
      needs.set(job, ids);
      return ids.length ? withRealIds(job, request, body) : request;
    }

    async function findRealId(job: Job<TempIdSettings>, verdict: Verdict, response: Response): Promise<Verdict> {
      const idOf =
        job.route.settings.idOf ||
        ((copy: Response) => usualIdOf(copy, urlOf({ url: job.request.url, user: userOf(job) })));
      const id = await askAbout(core, job, 'idOf', idOf, response);
      if (isRealId(id)) {
        foundIds.set(job, id);
        return verdict;
      }
      const advice = "the server took it, but its reply has no id; let the rule's idOf find a string or a whole number";
      core.report(errorFor(job, SluiceError, advice), job);
      return gaveUp(verdict.result, 'unknown-outcome');
    }

    outbox?.entries.watch((id, entry, previous) => {
      const job = outbox.jobOf(id);
      const created = createsOf(entry ?? previous);
      if (job && entry?.needs) needs.set(job, entry.needs);
      if (job && entry) waiting.review(job);
      if (created && !(isPending(entry) && isPending(previous))) waiting.reconsider(created);
    });

    function record(draft: Draft, job: Job, outcome: Outcome): void {
      if (isSuccess(outcome)) overtaken?.note(draft, job);
      if (foundIds.has(job)) realIds.save(draft, createsOf(job)!);
    }

    outbox?.extend({
      name: 'tempIds',
      urlOf,
      annotate(entry, body) {
        const ids = idsIn(entry, entry.url, body, new Headers(entry.init.headers));
        // Without this feature, a tab could not tell which earlier writes are to the same thing.
        const needsFeature = ids.length || createsOf(entry) || needs.mayName(entry.url) ? 'tempIds' : undefined;
        return { needs: ids.length ? ids : undefined, needsFeature };
      },
      onOutcome: record,
    });

    const isTaken = (job: Job, temporary: string): boolean =>
      creates.has(temporary) || !!links?.createOf(temporary) || realIds.get(temporary, userOf(job)) !== undefined;

    core.provide(UNRESOLVED_IDS, needs.unresolvedIn);

    return {
      accept(job, { body }) {
        const temporary = createsOf(job);
        if (temporary && isTaken(job, temporary)) {
          refuse('fetch', 'creates', 'an id that no other request creates, stored and failed ones included', temporary);
        }
        if (body instanceof FormData) formHasIds.set(job, [...body.values()].some(isTempId));
        // To change its URL is to read its body.
        return formHasIds.get(job) || idsIn(job, job.request.url).length
          ? withReadableForm(job.request, body)
          : undefined;
      },
      onEnter(job) {
        const { url, init } = job.request;
        const temporary = createsOf(job);
        if (temporary) creates.set(temporary, job);
        needs.set(job, outbox?.writeOf(job)?.entry?.needs ?? idsIn(job, url, init?.body, init?.headers));
        waiting.review(job);
      },
      gate(job) {
        const entry = outbox?.writeOf(job)?.entry;
        return entry && overtaken?.has(entry) ? failedAs(job, 'superseded') : waiting.objectionTo(job);
      },
      rewrite(job, request) {
        const { carrier, init } = request;
        const type = typeOf(init?.headers);
        const isUnread = carrier || (init?.body && typeof init.body !== 'string' && !isStream(init.body));
        if (!isUnread || !isJsonOrForm(type) || formHasIds.get(job) === false) return rewrite(job, request, init?.body);
        const most = type.includes('form-data') && !formHasIds.has(job) ? LARGEST_HIDDEN_FORM : Infinity;
        return unwatched(readRequest(toRequest(request), most)).then((bytes) => rewrite(job, request, bytes));
      },
      judge(job, verdict) {
        const response = verdict.kind === 'final' && createsOf(job) ? responseOf(verdict.result) : undefined;
        return response && !hasFailed(verdict.result) ? findRealId(job, verdict, response) : verdict;
      },
      settle(job, outcome) {
        const id = foundIds.get(job);
        if (!isSuccess(outcome)) return undefined;
        if (id !== undefined) realIds.set(createsOf(job)!, id, userOf(job));
        if (!outbox || jobs.isDurable(job) || (id === undefined && !overtaken?.isRisked(job))) return undefined;
        return outbox.log
          .transact((draft) => record(draft, job, outcome))
          .catch((error: unknown) => core.report(error, job));
      },
      onLeave(job) {
        const temporary = createsOf(job);
        needs.delete(job);
        if (!temporary) return;
        if (creates.get(temporary) === job) creates.delete(temporary);
        waiting.reconsider(temporary);
      },
      members: {
        tempId: createTempId,
        realId: (temporary) => realIds.get(temporary, currentUser(core)),
      },
    };
  },
};
