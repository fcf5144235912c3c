import type { Job } from '../../core/model.js';
import { userOf, type User } from '../../features/users.js';
import { addressOf, resourceOf } from '../../http/address.js';
import { isEdit } from '../../http/capture.js';
import { addTo, deleteFrom } from '../../utils/maps.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Draft } from '../log/draft.js';
import type { Entry } from '../outbox/entry.js';
import type { Outbox } from '../outbox/shared.js';
import { mentionsIn, replaceInUrl } from './mentions.js';

/**
 * A list can give a real id away before its create has had the reply. Nothing then shows that an edit by that id and an
 * older one by the temporary id are to the same thing, so the newer leaves a note, and the older does not undo it.
 */
export interface Overtaken {
  /** Whether a stored edit could turn out to be to this edit's URL, and go after it. */
  isRisked(job: Job): boolean;
  /** This job has succeeded. */
  note(draft: Draft, job: Job): void;
  /** Whether an edit that was called after this one has succeeded at its URL. */
  has(entry: Entry): boolean;
}

/** On users' disks, under the key `edited:`, the user and the URL. */
interface Note {
  user: User;
  calledAt: number;
}

const KEY = 'edited:';
/** Stands for any id in a URL. */
const ANY_ID = '__any_id__';

const keyOf = (user: User, url: string): string => KEY + JSON.stringify([user, resourceOf(addressOf(url))]);

const shapeOf = (entry: Entry | undefined): string | undefined =>
  entry?.needs && isEdit(entry.init.method) ? resourceOf(addressOf(replaceInUrl(entry.url, () => ANY_ID))) : undefined;

const fits = (resource: string, shape: string): boolean =>
  new RegExp(`^${shape.replace(/\W/g, '\\$&').replaceAll(ANY_ID, '[^/?&]+')}$`).test(resource);

/** `urlOf` gives an entry's URL with the real ids that are known. */
export function followOvertaken(outbox: Outbox, urlOf: (entry: Entry) => string): Overtaken {
  const { entries, log } = outbox;
  /** The edits that have a temporary id in their URL. */
  const byShape = new Map<string, Set<string>>();
  const notes = new Map<string, Note>();

  log.watch(KEY, (key, note: Note | undefined) => (note ? notes.set(KEY + key, note) : notes.delete(KEY + key)));
  entries.watch((id, entry, previous) => {
    // Either may be damaged.
    const [shape, old] = [entry, previous].map((each) => orUndefined(() => shapeOf(each)));
    if (old) deleteFrom(byShape, old, id);
    if (shape?.includes(ANY_ID)) addTo(byShape, shape, id);
  });

  const hasNoPlace = (entry: Entry): boolean => !!entry.calledAt || mentionsIn(urlOf(entry)).length > 0;

  function isRisked({ request }: Job): boolean {
    if (!byShape.size || !isEdit(request.method) || mentionsIn(request.url).length) return false;
    for (const [shape, ids] of byShape) {
      if (fits(resourceOf(request), shape)) for (const id of ids) if (hasNoPlace(entries.all.get(id)!)) return true;
    }
    return false;
  }

  return {
    isRisked,
    note(draft, job) {
      const user = userOf(job);
      const calledAt = outbox.writeOf(job)?.entry?.createdAt ?? job.createdAt;
      if (isRisked(job)) draft.set(keyOf(user, job.request.url), { user, calledAt } satisfies Note);
      else if (!byShape.size) for (const key of notes.keys()) draft.delete(key);
    },
    has: (entry) =>
      notes.size > 0 &&
      !!shapeOf(entry)?.includes(ANY_ID) &&
      (notes.get(keyOf(entry.user, urlOf(entry)))?.calledAt ?? 0) > (entry.calledAt ?? entry.createdAt),
  };
}
