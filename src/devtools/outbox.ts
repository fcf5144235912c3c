import { h, setText, type View } from './dom.js';
import { describeValue, formatCount } from './format.js';
import { createEntry, type Entry } from './outbox-entry.js';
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
  const { throttler, mask } = session;
  const list = h('ul');
  const note = h('p', { class: 'note' });
  let elements = new Map<string, HTMLElement>();
  let staleAt = 0;
  let reading: Promise<Entry[]> | undefined;

  function show(entries: Entry[]): void {
    const shown = entries.slice(0, MAX_ENTRIES);
    const previous = elements;
    const refresh = (): number => (staleAt = 0);
    elements = new Map(
      shown.map((entry) => [entry.id, previous.get(entry.id) ?? createEntry(entry, session, refresh)]),
    );
    // The entries that stay are left in place, where they keep their focus.
    for (const [id, element] of previous) if (!elements.has(id)) element.remove();
    [...elements.values()].forEach((element, index) => {
      if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
    });
    const excess = entries.length - shown.length;
    setText(note, excess ? `and ${formatCount(excess)} more` : shown.length ? '' : EMPTY[kind]);
  }

  async function read(): Promise<void> {
    const start = performance.now();
    const own = (reading = throttler[kind]());
    try {
      const entries = await own;
      if (reading === own) show(entries);
    } catch (error) {
      setText(note, mask.text(describeValue(error)));
    }
    if (reading !== own) return;
    reading = undefined;
    // A long list is read less often, to leave the disk to the app.
    staleAt = start + Math.max(REFRESH_TIME, 10 * (performance.now() - start));
  }

  return {
    element: h('div', { class: 'outbox', 'data-list': kind }, list, note),
    paint() {
      if (!reading && performance.now() >= staleAt) void read();
    },
    forget() {
      reading = undefined;
      staleAt = 0;
      show([]);
    },
  };
}
