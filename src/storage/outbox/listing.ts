import type { Core } from '../../core/feature.js';
import { currentUser, type User } from '../../features/users.js';
import type { FailedRequest, RetryChanges, StoredRequest } from '../../features/without-storage.js';
import { toRequest } from '../../http/changes.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import type { Disk } from './disk.js';
import { entriesIn, isPending, mayHaveRun, type Entry } from './entry.js';
import type { Remedies } from './remedies.js';
import { responseFrom } from './replies.js';
import { requestFrom } from './requests.js';

/** What the app can see of the stored requests, and do with them. */
export interface Listing {
  stored(): Promise<StoredRequest[]>;
  failed(): Promise<FailedRequest[]>;
  discard(id: string): Promise<void>;
  /** The stored reply of an entry, if it has one. */
  responseOf(id: string): Promise<Response | undefined>;
  /** Deletes the user's requests, and every other key whose value names that user. */
  clear(user: User): Promise<void>;
}

/** An app that lists `failed()` must not trip over the one entry that cannot be read. */
export const readableRequest = (entry: Entry, body: Body | undefined): Request =>
  orUndefined(() => toRequest(requestFrom(entry, body))) ?? new Request('about:blank');

/** `written` resolves once the calls made so far are on disk. */
export function createListing(
  core: Core,
  disk: Disk,
  written: () => Promise<unknown>,
  { retry, resolve }: Remedies,
): Listing {
  const { log, entries, commands } = disk;

  async function discard(id: string): Promise<void> {
    await log.transact((draft) => commands.discard(draft, id), true);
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
      mayHaveRun: mayHaveRun(entry),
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
      resolve: (response: Response) => resolve(id, response),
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
