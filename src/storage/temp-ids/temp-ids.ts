import type { Core, Feature } from '../../core/feature.js';
import type { Job, Outcome } from '../../core/model.js';
import { isSuccess } from '../../core/results.js';
import { UNRESOLVED_IDS } from '../../features/unresolved-ids.js';
import { currentUser, userOf } from '../../features/users.js';
import type { Captured } from '../../http/capture.js';
import { toRequest, withChanges } from '../../http/changes.js';
import { withReadableForm } from '../../http/form.js';
import { aFunction, orUnset, refuse } from '../../utils/check.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import { isPending, type Entry } from '../outbox/entry.js';
import { failedAs } from '../outbox/mirror.js';
import { overwrites } from '../outbox/outcomes.js';
import { OUTBOX } from '../outbox/shared.js';
import { createCasualties } from './casualties.js';
import { createDependents } from './dependents.js';
import { createTempId, isJsonType, isTempId, jsonIn, replaceInJson, replaceInUrl, type RealId } from './mentions.js';
import { followOvertaken } from './overtaken.js';
import { createRealIds } from './real-ids.js';
import { foundIds, replies, type TempIdSettings } from './replies.js';
import { createsOf, followStoredLinks, needsOf } from './stored-links.js';
import { followTargets } from './targets.js';
import { createWaiting } from './waiting.js';

export interface TempIdOptions {
  /** The temporary id, from `tempId()`, of what this request creates. */
  creates?: string | false;
}

export interface TempIdMembers {
  /** A new id, to use in URLs and JSON bodies until the server has given the real one, and afterwards too. */
  tempId(this: void): string;
  /** What the server calls it; `undefined` until the current user's create has succeeded. */
  realId(this: void, temporary: string): RealId | undefined;
}

/** Lets requests name a thing before the server has created it. */
export const tempIds: Feature<{ requestOptions: TempIdOptions; settings: TempIdSettings; members: TempIdMembers }> = {
  name: 'tempIds',
  includes: [replies],
  checks: {
    requestOptions: { creates: orUnset(['an id from tempId()', isTempId]) },
    settings: { idOf: orUnset(aFunction) },
  },
  setUp(core: Core) {
    const { jobs } = core;
    const outbox = core.peer(OUTBOX);
    /** This tab's unfinished creates, stored or not. */
    const creates = new Map<string, Job>();
    const links = followStoredLinks(outbox?.entries);
    const realIds = createRealIds(core, outbox, (temporary) => links.dependentsOf(temporary).size > 0, onLearned);
    const lookUpFor = (job: Job) => (temporary: string) =>
      temporary === createsOf(job) ? undefined : realIds.get(temporary, userOf(job));
    const urlOf = ({ url, user }: Entry): string => replaceInUrl(url, (temporary) => realIds.get(temporary, user));
    const targets = outbox && followTargets(outbox.entries, urlOf);
    const casualties = targets && createCasualties(outbox.entries, links, targets);
    const overtaken = outbox && followOvertaken(outbox, urlOf);
    const dependents = createDependents(core, lookUpFor);
    const waiting = createWaiting(core, dependents, {
      jobFor: (temporary) => creates.get(temporary) ?? outbox?.jobOf(links.createOf(temporary) ?? ''),
      // A job that is not in the log yet has none: another tab may have retried the create with no word of it here.
      failedFor: (job) => casualties?.causeFor(outbox?.idOf(job) ?? ''),
    });

    function reconsider(temporary: string): void {
      dependents.release(temporary).forEach(waiting.review);
    }

    function onLearned(temporary: string): void {
      if (targets) links.dependentsOf(temporary).forEach((id) => targets.respell(id));
      reconsider(temporary);
    }

    async function withRealIds(job: Job, request: Captured, json: string | undefined): Promise<Captured> {
      // Another tab may have made the create a moment ago.
      if (outbox && dependents.unresolvedIn(job).length) await unwatched(outbox.log.transact(() => {}));
      if (!waiting.admit(job)) return request;
      const lookUp = lookUpFor(job);
      return withChanges(request, {
        url: replaceInUrl(request.url, lookUp),
        body: json && replaceInJson(json, lookUp),
      });
    }

    function rewrite(job: Job, request: Captured, body: unknown): Captured | Promise<Captured> {
      const json = jsonIn(request.init?.headers, body);
      const needs = needsOf(job, request.url, json);
      dependents.set(job, needs);
      return needs.length ? withRealIds(job, request, json) : request;
    }

    outbox?.entries.watch((id, entry, previous) => {
      const job = outbox.jobOf(id);
      const created = createsOf(entry ?? previous);
      if (job && entry?.needs) dependents.set(job, entry.needs);
      if (job && entry) waiting.review(job);
      if (created && !(isPending(entry) && isPending(previous))) reconsider(created);
    });

    function record(draft: Draft, job: Job, outcome: Outcome): void {
      if (isSuccess(outcome)) overtaken?.note(draft, job);
      if (foundIds.has(job)) realIds.save(draft, createsOf(job)!);
    }

    outbox?.extend({
      ...casualties,
      name: 'tempIds',
      annotate(entry, body) {
        const needs = needsOf(entry, entry.url, jsonIn(new Headers(entry.init.headers), body));
        // Without this feature, a tab could not tell which earlier writes are to the same thing.
        const needsFeature = needs.length || createsOf(entry) || dependents.mayName(entry.url) ? 'tempIds' : undefined;
        return { needs: needs.length ? needs : undefined, needsFeature };
      },
      onOutcome(draft, id, entry, job, outcome) {
        if (isSuccess(outcome) && overwrites(job)) casualties?.supersede(draft, id, entry);
        record(draft, job, outcome);
      },
    });

    const isTaken = (job: Job, temporary: string): boolean =>
      creates.has(temporary) || !!links.createOf(temporary) || realIds.get(temporary, userOf(job)) !== undefined;

    core.provide(UNRESOLVED_IDS, dependents.unresolvedIn);

    return {
      accept(job, { body }) {
        const temporary = createsOf(job);
        if (temporary && isTaken(job, temporary)) {
          refuse('fetch', 'creates', 'an id that no other request creates, stored and failed ones included', temporary);
        }
        // To change its URL is to read its body.
        return needsOf(job, job.request.url, undefined).length ? withReadableForm(job.request, body) : undefined;
      },
      onEnter(job) {
        const { url, init } = job.request;
        const temporary = createsOf(job);
        if (temporary) creates.set(temporary, job);
        dependents.set(job, outbox?.entryOf(job)?.needs ?? needsOf(job, url, jsonIn(init?.headers, init?.body)));
        waiting.review(job);
      },
      gate(job) {
        const entry = outbox?.entryOf(job);
        return entry && overtaken?.has(entry) ? failedAs(job, 'superseded') : waiting.objectionTo(job);
      },
      rewrite(job, request) {
        if (!request.carrier || !isJsonType(request.init?.headers)) return rewrite(job, request, request.init?.body);
        return toRequest(request)
          .text()
          .then((text) => rewrite(job, request, text));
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
        dependents.delete(job);
        if (!temporary) return;
        if (creates.get(temporary) === job) creates.delete(temporary);
        reconsider(temporary);
      },
      members: {
        tempId: createTempId,
        realId: (temporary) => realIds.get(temporary, currentUser(core)),
      },
    };
  },
};
