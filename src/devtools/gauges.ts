import type { BudgetStatus } from '../index.js';
import { childrenFor, h, setAttributes, setText, type View } from './dom.js';
import { formatCount, shortenUrl } from './format.js';
import type { Session } from './session.js';

/** A partitioned rule can have thousands of budgets. */
const MAX_GAUGES = 12;

const createGauge = (): HTMLElement =>
  h('div', { class: 'gauge' }, h('span', { class: 'url' }), h('span', { role: 'meter' }, h('i')), h('span'));

export function createGauges({ throttler, mask }: Session): View {
  const list = h('div', { class: 'gauge-list' });
  const rest = h('span');
  const element = h('div', { class: 'gauges' }, list, rest);

  function paintGauge(gauge: HTMLElement, { name, usage, running, concurrency }: BudgetStatus): void {
    const [label, meter, figures] = gauge.children;
    const percent = Math.round(usage * 100);
    const shownName = shortenUrl(mask.text(name));
    setText(label!, shownName);
    setAttributes(meter!, { 'aria-label': shownName, 'aria-valuenow': percent });
    setAttributes(meter!, { 'data-phase': usage < 1 ? 'running' : 'limit' });
    (meter!.firstChild as HTMLElement).style.width = `${percent}%`;
    setText(figures!, `${percent}% used · ${running}${concurrency < Infinity ? ` of ${concurrency}` : ''} in flight`);
  }

  return {
    element,
    paint() {
      const budgets = throttler.budgets();
      const excess = budgets.length - MAX_GAUGES;
      if (excess > 0) budgets.sort((a, b) => b.usage - a.usage || b.running - a.running);
      for (const pair of childrenFor(list, budgets.slice(0, MAX_GAUGES), createGauge)) paintGauge(...pair);
      setText(rest, excess > 0 ? `and ${formatCount(excess)} less busy` : '');
      element.hidden = !budgets.length;
    },
  };
}
