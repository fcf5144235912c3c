import { hash } from '../limits/hash.js';
import type { Host } from '../queue/host.js';
import { HOOK_TIMEOUT } from '../send/hooks.js';
import { unwatched } from './database.js';
import { ONCE, type OnceEntry } from './format.js';
import type { Shelf } from './shelf.js';

const LOOK_EVERY = 100;

/** Lets one tab at a time run a task, and spares the others once it has succeeded. */
export function createOnce({ host: { clock }, log, presence }: Shelf): NonNullable<Host['once']> {
  return async function once(name, since, task): Promise<boolean> {
    const key = ONCE + hash(name);
    const entryFor = (doneAt: number, owner?: string): OnceEntry => ({
      owner,
      doneAt,
      expiresAt: clock.now() + HOOK_TIMEOUT,
    });
    const turn = await log
      .transact((draft) => {
        const { owner, doneAt = 0, expiresAt = 0 } = draft.get<OnceEntry>(key) ?? {};
        if (doneAt > since) return 'done';
        if (owner !== presence.tab && presence.isActive(draft, owner) && expiresAt > clock.now()) return 'taken';
        presence.renew(draft);
        draft.set(key, entryFor(0, presence.tab));
        return 'ours';
      })
      .catch(() => 'ours');
    if (turn === 'done') return false;
    if (turn === 'taken') {
      await new Promise<void>((resolve) => clock.after(LOOK_EVERY, resolve));
      return once(name, since, task);
    }
    let doneAt = 0;
    try {
      await task();
      doneAt = clock.now();
      return true;
    } finally {
      unwatched(log.transact((draft) => draft.set(key, entryFor(doneAt))));
    }
  };
}
