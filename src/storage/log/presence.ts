import type { Clock } from '../../core/clock.js';
import { watchPage } from '../../utils/page.js';
import { randomId } from '../../utils/random-id.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Database } from './database.js';
import type { Draft } from './draft.js';
import type { Log } from './log.js';

const TAB = 'tab:';

interface TabEntry {
  /** 0 while the tab is frozen. */
  seenAt: number;
  expiresAt: number;
  /** How often the tab has taken its lock. The release of an earlier one says nothing about the tab now. */
  lock?: number;
}

/** A draft, or the table itself. */
type Table = Pick<ReadonlyMap<string, unknown>, 'get'>;

/** Which tabs are still at work. This only says when to take over: who does what is decided by a transaction. */
export interface Presence {
  /** This tab's id. */
  readonly tab: string;
  /** Whether this page is frozen or on its way out, or has yet to see what happened while it was. */
  isAway(): boolean;
  /** Says that this tab is alive. */
  announce(draft: Draft): void;
  /** Announces it, unless it holds its lock and was announced less than `RENEW_EVERY` ago. */
  renew(draft: Draft): void;
  isActive(draft: Table, tab: string | undefined): boolean;
  /** Whether a tab is active, or may yet wake. */
  exists(draft: Draft, tab: string | undefined): boolean;
  /** Resolves once the tabs that have died so far are known. */
  survey(): Promise<unknown>;
  /** Without Web Locks, forgets the tab that left its id in `localStorage` as it closed. */
  readNote(): Promise<unknown>;
  /** Hears that another tab has gone or frozen, or that this one is back. */
  onChange(listener: () => void): void;
  leave(): Promise<void>;
}

export const RENEW_EVERY = 25_000;
const SILENT_AFTER = 90_000;
const FORGOTTEN_AFTER = 7 * 86_400_000;
const IDLE_CHECK_EVERY = 1000;

/** A tab holds its lock only while it `hasWork`, since Firefox keeps no page with a lock in its back/forward cache. */
export function createPresence({ name, closed }: Database, log: Log, clock: Clock, hasWork: () => boolean): Presence {
  const tab = randomId();
  // Absent on plain http, where a crashed tab is known only by its silence. A server has no tabs to watch.
  const locks: LockManager | undefined = globalThis.indexedDB && globalThis.navigator?.locks;
  /** The other tabs whose locks this one waits for, each with the `lock` of its entry. */
  const watched = new Map<string, number | undefined>();
  const listeners: (() => void)[] = [];
  let state: 'awake' | 'asleep' | 'waking' | 'gone' = 'awake';
  let lock = 0;
  let release: (() => void) | undefined;

  const changed = (): void => listeners.forEach((listener) => listener());
  const entryOf = (draft: Table, other: string | undefined): TabEntry | undefined =>
    draft.get(TAB + other) as TabEntry | undefined;
  const forget = (other: string, released: number | undefined): Promise<unknown> =>
    log.transact(
      (draft) => entryOf(draft, other) && entryOf(draft, other)!.lock === released && draft.delete(TAB + other),
    );

  /** Time since a tab was seen. A `seenAt` in the future is from a wrong clock, and must not keep a dead tab active. */
  const silenceOf = (draft: Table, other: string | undefined): number =>
    Math.abs(Date.now() - (entryOf(draft, other)?.seenAt ?? 0));

  function releaseIfIdle(): void {
    if (hasWork()) return void clock.after(IDLE_CHECK_EVERY, releaseIfIdle);
    release?.();
    release = undefined;
  }

  function writeEntry(draft: Draft, seenAt = Date.now()): void {
    if (!release) {
      const held = new Promise<void>((resolve) => (release = resolve));
      if (locks) unwatched(locks.request(tab, () => held));
      lock++;
      clock.after(IDLE_CHECK_EVERY, releaseIfIdle);
    }
    draft.set(TAB + tab, { seenAt, expiresAt: Date.now() + FORGOTTEN_AFTER, lock } satisfies TabEntry);
  }

  function announce(draft: Draft): void {
    if (state === 'awake' || state === 'waking') writeEntry(draft);
  }

  /** A tab that may come back keeps its entry, so that its callers' replies are kept for it. */
  async function sayGoodbye(mayReturn: boolean): Promise<void> {
    if (release) await unwatched(log.append((draft) => (mayReturn ? writeEntry(draft, 0) : draft.delete(TAB + tab))));
  }

  // Firefox can drop a closing tab's last write and broadcast, so with no lock to release it leaves its id here.
  const leaveNote = async (): Promise<void> => localStorage.setItem(name, tab);

  async function readNote(): Promise<unknown> {
    const gone = !locks && localStorage.getItem(name);
    return gone && log.table.has(TAB + gone) && forget(gone, entryOf(log.table, gone)!.lock);
  }

  function sleep(mayReturn: boolean): void {
    // First, since a closing tab's script can be cut short.
    if (release && !mayReturn && !locks) unwatched(leaveNote());
    if (state === 'asleep' || state === 'gone') return;
    state = 'asleep';
    void sayGoodbye(mayReturn);
  }

  function wake(): void {
    if (state !== 'asleep') return;
    state = 'waking';
    void unwatched(log.transact((draft) => release && announce(draft))).then(() => {
      if (state !== 'waking') return;
      state = 'awake';
      changed();
    });
  }

  closed.addEventListener('abort', () => release?.());
  watchPage({ sleep, wake }, closed);
  log.watch<TabEntry>(TAB, (other, entry) => {
    if (!entry?.seenAt) return changed();
    if (!locks || other === tab || (watched.has(other) && watched.get(other) === entry.lock)) return;
    watched.set(other, entry.lock);
    const released = locks.request(other, { mode: 'shared', signal: closed }, () => forget(other, entry.lock));
    unwatched(released.finally(() => watched.get(other) === entry.lock && watched.delete(other)));
  });

  return {
    tab,
    announce,
    readNote,
    isAway: () => state !== 'awake',
    renew(draft) {
      if (!release || silenceOf(draft, tab) >= RENEW_EVERY) announce(draft);
    },
    isActive: (draft, other) => other === tab || silenceOf(draft, other) < SILENT_AFTER,
    exists: (draft, other) => !!entryOf(draft, other),
    // It queries the locks, since a failed `ifAvailable` request bars a page from Firefox's back/forward cache.
    async survey() {
      if (!locks) return readNote();
      const others = [...watched];
      const { held = [], pending = [] } = await locks.query();
      const alive = [...held, ...pending].flatMap(({ name: other, mode }) => (mode === 'exclusive' ? other : []));
      return Promise.all(others.map(([other, released]) => alive.includes(other) || forget(other, released)));
    },
    onChange: (listener) => void listeners.push(listener),
    leave() {
      state = 'gone';
      return sayGoodbye(false);
    },
  };
}
