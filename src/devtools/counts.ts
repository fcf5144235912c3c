import { causeOf } from '../index.js';
import { button, h, setAttributes, setText, type View } from './dom.js';
import { formatCount } from './format.js';
import { phaseNames, PHASES, type Phase } from './phases.js';
import type { Session } from './session.js';
import { explainCause } from './wait.js';

const ALWAYS_SHOWN: Phase[] = ['running', 'done', 'failed'];

/** A total for each phase, which is also the legend and a filter, and the breakers that are open. */
export function createCounts({ recorder, filter, mask, act }: Session): View {
  const chips = phaseNames.map((phase) => {
    const { label, meaning } = PHASES[phase];
    const count = h('b');
    const toggle = (): unknown => (filter.phase = filter.phase === phase ? undefined : phase);
    const element = button(count, () => act(toggle), { class: 'chip', 'data-phase': phase, title: meaning });
    element.append(` ${label}`);
    element.hidden = !ALWAYS_SHOWN.includes(phase);
    return { phase, count, element };
  });
  const saving = h('span', { class: 'saving' });
  const unlisted = h('span', { class: 'unlisted', title: 'The history option sets how many are kept' });
  const breakers = h('p', { class: 'breakers', role: 'status' });
  let version = -1;

  function recount(): void {
    const counts = new Map(recorder.dropped);
    const open = new Set<string>();
    for (const row of recorder.rows) {
      const { phase, ticket } = row;
      counts.set(phase, (counts.get(phase) ?? 0) + 1);
      const cause = phase === 'offline' || phase === 'auth' ? ticket && causeOf(ticket) : null;
      if (cause) row.breaker ??= explainCause(cause, phase);
      if (ticket && row.breaker) open.add(row.breaker);
    }
    setText(breakers, mask.text([...open].join('\n')));
    for (const { phase, count, element } of chips) {
      setText(count, formatCount(counts.get(phase) ?? 0));
      // Once shown it stays, so that the chips do not jump about and the bars keep their legend.
      if (counts.has(phase)) element.hidden = false;
    }
    const dropped = recorder.size() - recorder.rows.size;
    setText(unlisted, dropped ? `${formatCount(dropped)} oldest not listed` : '');
    const { attempts, calls } = recorder.totals;
    setText(saving, calls < attempts ? `${Math.floor((1 - calls / attempts) * 100)}% of calls saved` : '');
  }

  return {
    element: h('div', { class: 'counts' }, ...chips.map(({ element }) => element), unlisted, saving, breakers),
    paint() {
      if (version !== recorder.version) recount();
      version = recorder.version;
      for (const { phase, element } of chips) setAttributes(element, { 'aria-pressed': phase === filter.phase });
    },
  };
}
