import type { Ticket } from '../index.js';
import { describeBody } from './body.js';
import { createConfirmation } from './confirmation.js';
import { h, onePressButton, setDisabled, setText, type View } from './dom.js';
import { paintSections, type Field } from './fields.js';
import { formatCount, formatDuration, toOneLine } from './format.js';
import { askToDelete } from './outbox-entry.js';
import { PHASES } from './phases.js';
import { REASONS } from './reasons.js';
import { copyFacts, type Row } from './row.js';
import type { Session } from './session.js';
import { endOf } from './timeline.js';
import { describeWait } from './wait.js';

function progressOf({ ticket, phase }: Row, session: Session): Field[] {
  if (ticket?.state === 'waiting') return describeWait(ticket, session.mask);
  const progress = ticket?.progress;
  return [
    ['State', PHASES[phase].meaning],
    ['Uploaded', !!progress && `${formatCount(progress.loaded)} of ${formatCount(progress.total)} bytes`],
  ];
}

const summaryOf = (row: Row, session: Session): Field[] => [
  ['Operation', row.operation],
  ...progressOf(row, session),
  ['Result', row.error ?? row.result],
  ['Given up', row.reason && REASONS[row.reason].meaning],
  ['Priority', `${row.priority}`],
  ['Attempts', row.isShared ? 'None of its own: it shares the call of an identical read' : `${row.attempts}`],
  ['Stored', row.storage && (row.storage === 'stored' ? 'By this page' : 'By an earlier page or another tab')],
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

  /** The question shows the body, which is what tells one write from the next. */
  async function abortSelected(): Promise<void> {
    const ticket = session.selected?.ticket;
    if (!ticket?.isStored) return ticket?.abort();
    const stored = (await throttler.stored()).find(({ id }) => id === ticket.id);
    const body = stored && (await describeBody(stored.request, mask));
    if (session.selected?.ticket !== ticket) return;
    confirmation.ask({
      text: `${askToDelete(stored)}\n${toOneLine(body ?? '')}`.trim(),
      verb: 'Delete',
      opener: abort,
      onConfirm: () => void act(() => ticket.abort()),
    });
  }

  const title = h('h2');
  const promote = onePressButton('Promote', () => act(promoteSelected), { title: 'Give it the highest priority' });
  const abort = onePressButton('Abort', () => act(abortSelected));
  const dismiss = onePressButton('×', close, { class: 'dismiss', 'aria-label': 'Close the details' });
  const confirmation = createConfirmation();
  const sections = h('div');
  const actions = h('div', { class: 'actions' }, promote, abort, dismiss);
  const element = h('aside', { class: 'details', 'aria-label': 'Details' });
  element.append(actions, title, confirmation.element, sections);
  let paintedTicket: Ticket<unknown> | undefined;

  return {
    element,
    paint() {
      if (session.selected && !recorder.rows.has(session.selected)) session.selected = undefined;
      const row = session.selected;
      if (row?.ticket !== paintedTicket) confirmation.withdraw();
      paintedTicket = row?.ticket;
      element.hidden = !row;
      setText(title, row ? `${row.method} ${row.url}` : '');
      if (!row) return sections.replaceChildren();
      if (row.ticket) copyFacts(row, row.ticket, mask);
      setDisabled(promote, row.ticket?.state !== 'waiting' || !!row.isShared);
      setDisabled(abort, !row.ticket);
      paintSections(sections, [
        ['Summary', summaryOf(row, session)],
        ['Timing', timingOf(row, performance.now())],
        ['Request headers', row.headers],
        ['Response headers', row.replyHeaders],
      ]);
    },
  };
}
