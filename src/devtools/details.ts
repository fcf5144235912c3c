import type { Ticket } from '../index.js';
import { button, h, setText, type View } from './dom.js';
import { paintSections, type Field } from './fields.js';
import { formatCount, formatDuration } from './format.js';
import { PHASES } from './phases.js';
import { copyFacts, endOf, type Row } from './row.js';
import type { Session } from './session.js';

function forecastOf(ticket: Ticket<unknown> | undefined): Field[] {
  if (ticket?.state !== 'waiting') return [];
  const eta = ticket.eta();
  return [
    ['Ahead of it', formatCount(ticket.position() ?? 0)],
    ['Goes in', eta < Infinity && `about ${formatDuration(eta)}`],
  ];
}

const summaryOf = (row: Row): Field[] => [
  ['State', PHASES[row.phase].meaning],
  ...forecastOf(row.ticket),
  ['Result', row.error ?? row.result],
  ['Given up', row.reason],
  ['Priority', `${row.priority}`],
  ['Attempts', `${row.attempts}`],
  ['Stored', row.isRestored ? 'By an earlier page or another tab' : row.isStored && 'By this page'],
  ['Meta', row.meta],
];

const timingOf = (row: Row, now: number): Field[] =>
  row.spans.map(({ phase, start, result }, index) => [
    PHASES[phase].label,
    formatDuration(endOf(row, index, now) - start) + (result ? ` → ${result}` : ''),
  ]);

/** All that is known of the selected request, and what can be done to it. */
export function createDetails(session: Session, close: () => void): View {
  const { throttler, recorder, mask, act } = session;

  function promoteSelected(): void {
    const ticket = session.selected?.ticket;
    const rivals = throttler.tickets().filter((other) => other !== ticket);
    ticket?.setPriority(rivals.reduce((highest, { priority }) => Math.max(highest, priority + 1), ticket.priority));
  }

  const title = h('h2');
  const promote = button('Promote', () => act(promoteSelected), { title: 'Raise its priority above all others' });
  const abort = button('Abort', () => act(() => session.selected?.ticket?.abort()));
  const dismiss = button('×', close, { class: 'dismiss', 'aria-label': 'Close the details' });
  const sections = h('div');
  const actions = h('div', { class: 'actions' }, promote, abort, dismiss);
  const element = h('aside', { class: 'details', 'aria-label': 'Details' }, actions, title, sections);

  return {
    element,
    paint() {
      if (session.selected && !recorder.rows.has(session.selected)) session.selected = undefined;
      const row = session.selected;
      element.hidden = !row;
      setText(title, row ? `${row.method} ${row.url}` : '');
      if (!row) return sections.replaceChildren();
      copyFacts(row, mask);
      promote.disabled = row.ticket?.state !== 'waiting';
      abort.disabled = !row.ticket;
      paintSections(sections, [
        ['Summary', summaryOf(row)],
        ['Timing', timingOf(row, performance.now())],
        ['Request headers', row.headers],
        ['Response headers', row.replyHeaders],
      ]);
    },
  };
}
