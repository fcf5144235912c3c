import { h, keepFocus, setText, type View } from './dom.js';
import { searchFor } from './filter.js';
import { formatCount } from './format.js';
import { createEntry, summarise, type Entry, type EntryView } from './outbox-entry.js';
import type { Session } from './session.js';

const MAX_ENTRIES = 100;
/** Another tab or another user can change the list and leave its length the same. */
const REFRESH_TIME = 1000;
const EMPTY = { stored: 'No stored request is waiting.', failed: 'No stored request has failed.' };

export interface OutboxView extends View {
  /** Empties the list, and ignores a reading that is under way. */
  forget(): void;
}

/** The list of `stored()` or `failed()`. It reads the disk only while it is painted. */
export function createOutbox(session: Session, kind: 'stored' | 'failed'): OutboxView {
  const { throttler, mask, filter } = session;
  const list = h('ul');
  const note = h('p', { class: 'note' });
  const element = h('div', { class: 'outbox', 'data-list': kind, tabindex: '-1' }, list, note);
  const retried = new Set<string>();
  let views = new Map<string, EntryView>();
  let staleAt = 0;
  let searched = '';
  let reading: Promise<Entry[]> | undefined;

  /** Drops a reading that is under way, which may be from before a change. */
  function readAgain(): void {
    reading = undefined;
    staleAt = 0;
  }

  /** The entries that stay are left in place, where they keep their focus. */
  function arrange(items: Element[]): void {
    for (const item of [...list.children]) if (!items.includes(item)) item.remove();
    items.forEach((item, index) => {
      if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
    });
  }

  async function show(entries: Entry[]): Promise<void> {
    const shown = entries.slice(0, MAX_ENTRIES);
    views = new Map(
      shown.map((entry) => [entry.id, views.get(entry.id) ?? createEntry(entry, session, retried, readAgain)]),
    );
    const painted = shown.map((entry) => views.get(entry.id)!.show(entry));
    const items = [...views.values()].map((view) => view.element);
    const focused = [...list.children].findIndex((item) => item.matches(':focus-within'));
    // The summary and not a button, so that a second Enter does nothing to the next write.
    const successor = (): HTMLElement => (items[focused] ?? items.at(-1))?.querySelector('summary') ?? element;
    keepFocus(list, () => arrange(items), successor);
    const excess = entries.length - shown.length;
    const empty = searched ? 'No request matches.' : EMPTY[kind];
    setText(note, excess ? `and ${formatCount(excess)} more, which the filter finds` : shown.length ? '' : empty);
    await Promise.all(painted);
  }

  async function search(entries: Entry[]): Promise<Entry[]> {
    const hasWords = searchFor(searched);
    const summaries = await Promise.all(entries.map((entry) => summarise(entry, mask)));
    return entries.filter(({ request }, index) => hasWords([...Object.values(summaries[index]!), request.method]));
  }

  async function read(): Promise<void> {
    const start = performance.now();
    const own = (reading = searched ? throttler[kind]().then(search) : throttler[kind]());
    try {
      const entries = await own;
      if (reading === own) await show(entries);
    } catch (error) {
      setText(note, mask.value(error)!);
    }
    if (reading !== own) return;
    reading = undefined;
    // A long list is read less often, to leave the disk to the app.
    staleAt = start + Math.max(REFRESH_TIME, 10 * (performance.now() - start));
  }

  return {
    element,
    paint() {
      if (filter.text !== searched) readAgain();
      searched = filter.text;
      if (!reading && performance.now() >= staleAt) void read();
    },
    forget() {
      readAgain();
      void show([]);
    },
  };
}
