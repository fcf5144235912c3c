import type { Core } from '../../core/feature.js';
import { currentUser, type User } from '../../features/users.js';
import type { FailedRequest, RetryChanges, StoredRequest } from '../../features/without-storage.js';
import { toRequest, withChanges } from '../../http/changes.js';
import { checkOptions, type Check } from '../../utils/check.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { plainCopy } from '../../utils/plain-copy.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import type { Disk } from './disk.js';
import { entriesIn, isPending, type Entry } from './entry.js';
import { responseFrom } from './replies.js';
import { bodyOf, checkBody, refusePassword, requestFrom, withBodyRead } from './requests.js';
import { keyedForNewBody, revive, type Correction } from './revival.js';

/** What the app can see of the stored requests, and do with them. */
export interface Listing {
  stored(): Promise<StoredRequest[]>;
  failed(): Promise<FailedRequest[]>;
  discard(id: string): Promise<void>;
  retry(id: string, changes?: RetryChanges): Promise<void>;
  /** The stored reply of an entry, if it has one. */
  responseOf(id: string): Promise<Response | undefined>;
  /** Deletes the user's requests, and every other key whose value names that user. */
  clear(user: User): Promise<void>;
}

const ANYTHING: Check = ['any value', () => true];

/** An app that lists `failed()` must not trip over the one entry that cannot be read. */
export const readableRequest = (entry: Entry, body: Body | undefined): Request =>
  orUndefined(() => toRequest(requestFrom(entry, body))) ?? new Request('about:blank');

/** `written` resolves once the calls made so far are on disk. */
export function createListing(
  core: Core,
  disk: Disk,
  written: () => Promise<unknown>,
  adopt: () => Promise<unknown>,
): Listing {
  const { log, entries, commands } = disk;

  async function discard(id: string): Promise<void> {
    await log.transact((draft) => commands.discard(draft, id), true);
  }

  /** Returns what makes the changes to a failed entry. */
  async function correctionFor(failed: Entry, { body, meta }: RetryChanges): Promise<Correction> {
    const options = meta === undefined ? failed.options : { ...failed.options, meta: plainCopy(meta) };
    if (body === undefined) return (_draft, entry) => ({ ...entry, options });
    checkBody(requestFrom(failed), body);
    const headers = body instanceof Blob && body.type ? { 'content-type': body.type } : undefined;
    const request = await withBodyRead(await withChanges(requestFrom(failed), { body, headers }), body);
    refusePassword(request, failed);
    const init = { ...failed.init, headers: [...request.init!.headers!] };
    return (draft, entry) => commands.giveBody(draft, keyedForNewBody({ ...entry, init, options }), bodyOf(request));
  }

  async function retry(id: string, changes?: RetryChanges): Promise<void> {
    if (changes !== undefined) checkOptions(changes, { body: ANYTHING, meta: ANYTHING }, 'retry');
    const failed = entries.all.get(id);
    const correct = failed && changes && (await correctionFor(failed, changes));
    await log.transact((draft) => revive(disk, draft, id, correct), true);
    // Only then is it in the queue, for `idle()` to wait for.
    await adopt();
  }

  async function responseOf(id: string): Promise<Response | undefined> {
    const reply = entries.all.get(id)?.reply;
    return reply && responseFrom(reply, await log.transact((draft) => draft.read(reply.body)));
  }

  async function describe(draft: Draft, id: string, entry: Entry): Promise<StoredRequest> {
    const body = await draft.read(entry.body);
    let request: Request | undefined;
    return {
      id,
      meta: entry.options?.meta,
      get request(): Request {
        return (request ??= readableRequest(entry, body));
      },
      discard: () => discard(id),
    };
  }

  async function describeFailed(draft: Draft, id: string, entry: Entry): Promise<FailedRequest> {
    const [described, body] = await Promise.all([describe(draft, id, entry), draft.read(entry.reply?.body)]);
    return Object.assign(described, {
      reason: entry.reason!,
      response: entry.reply && responseFrom(entry.reply, body),
      retry: (changes?: RetryChanges) => retry(id, changes),
    });
  }

  async function list<Item>(
    isListed: (entry: Entry) => boolean,
    itemFor: (draft: Draft, id: string, entry: Entry) => Promise<Item>,
  ): Promise<Item[]> {
    const user = currentUser(core);
    await written();
    const items = await log.transact((draft) => {
      const listed = [...entriesIn(draft, entries.all.keys())].filter(
        ([, entry]) => entry.user === user && isListed(entry),
      );
      return Promise.all(listed.map(([id, entry]) => itemFor(draft, id, entry)));
    });
    return user === currentUser(core) ? items : list(isListed, itemFor);
  }

  return {
    discard,
    retry,
    responseOf,
    stored: () => list(isPending, describe),
    failed: () => list((entry) => !!entry.reason, describeFailed),
    async clear(user) {
      await written();
      await log.transact((draft) => {
        for (const key of log.table.keys()) if (draft.get<Partial<Entry>>(key)?.user === user) draft.delete(key);
        draft.needsSnapshot = true;
      }, true);
    },
  };
}
