// What the app can do about a write in `failed()`: have it sent again, perhaps changed, say that it did arrive,
// or discard it.
import type { Core } from '../../core/feature.js';
import { hasKey, isSafeToRepeat, keyHeaderOf } from '../../core/safety.js';
import { StorageError } from '../../errors.js';
import type { FailedRequest, RetryChanges } from '../../features/without-storage.js';
import { headOf } from '../../http/capture.js';
import { withChanges } from '../../http/changes.js';
import { splitCredentials } from '../../http/credentials.js';
import { aBoolean, check, checkOptions, isObject, type Check } from '../../utils/check.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { plainCopy } from '../../utils/plain-copy.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entryIn, markedNeeds, mayHaveRun, type Entry } from './entry.js';
import { isUnreadResponse } from './reconcile.js';
import { readReply, replyFor } from './replies.js';
import { bodyOf, checkBody, refusePassword, refuseToStore, requestFrom, withBodyRead } from './requests.js';
import { revive, withNewKey } from './revival.js';

/** What the app can do with a request in any of the views. `isShownInDoubt` is the `mayHaveRun` that it sees there. */
export type ActionsOn = (id: string, isShownInDoubt: boolean) => Pick<FailedRequest, 'discard' | 'retry' | 'resolve'>;

type Change = (draft: Draft, renewed: Entry) => Entry;

const ANYTHING: Check = ['any value', () => true];
const HEADERS: Check = [
  'headers, as for fetch',
  (value) => isObject(value) && !!orUndefined(() => new Headers(value as HeadersInit)),
];
const A_SUCCESS: Check = [
  'an unread Response with a 2xx status',
  (value) => isUnreadResponse(value) && (value as Response).ok,
];

export function createRemedies({ intake }: Core, disk: Disk, adopt: () => Promise<unknown>): ActionsOn {
  const { log, entries, commands } = disk;

  async function changeFor(failed: Entry, { body, headers, meta }: RetryChanges): Promise<Change> {
    const options = meta === undefined ? failed.options : { ...failed.options, meta: plainCopy(meta) };
    if (body === undefined && !headers) return (_draft, entry) => ({ ...entry, options });
    const job = intake.createJob(requestFrom(failed), options, 0, 0);
    const given = new Headers(headers);
    const [[credential]] = splitCredentials(given, keyHeaderOf(job));
    if (credential)
      refuseToStore(job.request, `the "${credential[0]}" header is never written to disk; let prepare add it`);
    checkBody(job.request, body);
    if (body instanceof Blob && body.type && !given.has('content-type')) given.set('content-type', body.type);
    const request = await withBodyRead(await withChanges(job.request, { body, headers: given }), body);
    refusePassword(request, failed);
    const changed = [...request.init!.headers!];
    const isKey = (header: [string, string]): boolean => hasKey(job, [header]);

    return (draft, entry) => {
      const [, oldKey] = changed.find(isKey) ?? [];
      const result = {
        ...entry,
        options,
        init: { ...entry.init, headers: changed },
        isSafeToRepeat: isSafeToRepeat(job, changed),
      };
      // A key belongs to one body. One that comes with this call is the app's choice.
      const needsKey = !hasKey(job, given) && (body !== undefined || entry.key !== failed.key);
      const keyed = needsKey ? withNewKey(result, oldKey) : result;
      return body === undefined ? keyed : commands.giveBody(draft, keyed, bodyOf(request));
    };
  }

  return (id, isShownInDoubt) => ({
    discard: () => log.transact((draft) => commands.discard(draft, id), true),

    async retry(changes = {}) {
      checkOptions(changes, { body: ANYTHING, headers: HEADERS, meta: ANYTHING, force: aBoolean }, 'retry');
      const failed = entries.all.get(id);
      const change = failed && (await changeFor(failed, changes));
      const refused = await log.transact((draft) => {
        const current = entryIn(draft, id);
        // Since the app listed it, another tab may have retried it and lost the reply.
        const mayDouble = changes.body !== undefined || (!isShownInDoubt && !current?.isSafeToRepeat);
        if (current?.reason && mayDouble && !changes.force && mayHaveRun(current)) return current;
        return void revive(disk, draft, id, (entry) => ({
          ...(change?.(draft, entry) ?? entry),
          ...(changes.force && { isUncertain: false }),
        }));
      }, true);
      if (refused) {
        const why =
          'it may have run, so this retry could make a second record; resolve() or discard() it, or add force: true';
        throw new StorageError(why, headOf(requestFrom(refused)));
      }
      // Only then is it in the queue, for `idle()` to wait for.
      await adopt();
    },

    // It comes back with its reply, and ends as soon as a tab has adopted it. So `idOf` and `onResult` hear of it as usual.
    async resolve(response) {
      check(response, A_SUCCESS, 'resolve', 'response');
      const body = await readReply(response);
      await log.transact((draft) => {
        revive(disk, draft, id, (entry, { createdAt }) => ({
          ...entry,
          // It arrived long ago, so it must not expire, or replace or supersede a newer write.
          createdAt,
          options: { ...entry.options, replace: false, maxWait: false },
          needsFeature: markedNeeds(entry, true),
          reply: { ...replyFor(response, entries.urlOf(entry)), body: body && draft.pack(body, entry.user) },
        }));
      }, true);
      await adopt();
    },
  });
}
