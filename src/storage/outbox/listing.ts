// What the app sees of the stored requests. `stored()`, `failed()` and `pending()` are views of the one list in `entries.ts`.
import type { Core } from '../../core/feature.js';
import { currentUser } from '../../features/users.js';
import { checkClear, type FailedRequest, type OutboxMembers } from '../../features/without-storage.js';
import { toRequest } from '../../http/changes.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import type { Disk } from './disk.js';
import { entriesIn, isPending, mayHaveRun, type Entry } from './entry.js';
import type { ActionsOn } from './remedies.js';
import { responseFrom } from './replies.js';
import { requestFrom } from './requests.js';

/** An app that lists `failed()` must not trip over the one entry that cannot be read. */
const readableRequest = (entry: Entry, body: Body | undefined): Request =>
  orUndefined(() => toRequest(requestFrom(entry, body))) ?? new Request('about:blank');

/** `written` resolves once the calls made so far are on disk. */
export function createListing(
  core: Core,
  { log, entries }: Disk,
  written: () => Promise<unknown>,
  actionsOn: ActionsOn,
): Omit<OutboxMembers, 'onResult'> {
  async function describe(draft: Draft, id: string, entry: Entry): Promise<FailedRequest> {
    const [body, replyBody] = await Promise.all([entry.body, entry.reply?.body].map(draft.read));
    let request: Request | undefined;
    return {
      ...actionsOn(id, mayHaveRun(entry)),
      id,
      meta: entry.options?.meta,
      mayHaveRun: mayHaveRun(entry),
      reason: entry.reason!,
      response: entry.reply && responseFrom(entry.reply, replyBody),
      get request(): Request {
        return (request ??= readableRequest(entry, body));
      },
    };
  }

  async function list(isListed: (entry: Entry) => unknown): Promise<FailedRequest[]> {
    const user = currentUser(core);
    await written();
    const items = await log.transact((draft) => {
      const listed = [...entriesIn(draft, entries.all.keys())].filter(
        ([, entry]) => entry.user === user && isListed(entry),
      );
      return Promise.all(listed.map(([id, entry]) => describe(draft, id, entry)));
    });
    return user === currentUser(core) ? items : list(isListed);
  }

  return {
    stored: () => list(isPending),
    failed: () => list((entry) => entry.reason),
    // Deletes all of the user's rows in the log: requests, and others such as delivery notes and temporary ids.
    async clear(whose) {
      checkClear(whose);
      const { user } = whose;
      await written();
      await log.transact((draft) => {
        for (const key of log.table.keys()) if (draft.get<Partial<Entry>>(key)?.user === user) draft.delete(key);
        draft.needsSnapshot = true;
      }, true);
    },
  };
}
