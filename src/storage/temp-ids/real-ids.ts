import type { Core } from '../../core/feature.js';
import type { Draft } from '../log/draft.js';
import type { Outbox } from '../outbox/shared.js';
import type { User } from '../../features/users.js';
import type { RealId } from './mentions.js';

/** On users' disks, under the key `id:` and the temporary id. */
interface IdEntry {
  id: RealId;
  user: User;
  createdAt: number;
}

/** What each temporary id has turned out to be, in any tab. */
export interface RealIds {
  get(temporary: string, user: User): RealId | undefined;
  /** Takes effect in this tab at once. */
  set(temporary: string, id: RealId, user: User): void;
  /** Puts one that has been set on disk. */
  save(draft: Draft, temporary: string): void;
}

const KEY = 'id:';
const KEPT_FOR = 30 * 86_400_000;

/** An old id is forgotten unless it `isNeeded`. */
export function createRealIds(
  { clock }: Core,
  outbox: Outbox | undefined,
  isNeeded: (temporary: string, user: User) => boolean,
  onLearned: (temporary: string, user: User) => void,
): RealIds {
  const known = new Map<string, IdEntry>();

  function follow(temporary: string, entry: IdEntry | undefined): void {
    if (!entry) return void known.delete(temporary);
    known.set(temporary, entry);
    onLearned(temporary, entry.user);
  }

  outbox?.log.watch(KEY, follow);

  return {
    get(temporary, user) {
      const entry = known.get(temporary);
      return entry?.user === user ? entry.id : undefined;
    },
    set: (temporary, id, user) => follow(temporary, { id, user, createdAt: clock.now() }),
    save(draft, temporary) {
      if (known.has(temporary)) draft.set(KEY + temporary, known.get(temporary));
      for (const [old, { createdAt, user }] of known) {
        if (createdAt > clock.now() - KEPT_FOR) break;
        if (!isNeeded(old, user) && draft.get(KEY + old)) draft.delete(KEY + old);
      }
    },
  };
}
