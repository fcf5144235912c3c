import type { Axis } from './axis.js';
import type { BulkCall } from './calls.js';
import { childrenFor, h, setAttributes, setText } from './dom.js';
import { formatCount, formatDuration, shortenUrl } from './format.js';
import { isGroup, type Group, type Line } from './lines.js';
import { isOnNetwork, PHASES } from './phases.js';
import { marksOf, stateOf, type Row } from './row.js';
import { endOf, startOf, type Timeline } from './timeline.js';

export function createLine(): HTMLElement {
  const cell = (name: string): HTMLElement => h('span', { class: name });
  const url = h('span', { class: 'url' }, cell('directory'), cell('leaf'));
  const name = h('span', { class: 'name' }, cell('method'), url, cell('mark'));
  return h('div', { class: 'line', role: 'option' }, name, cell('state'), cell('track'));
}

function cellsOf(element: HTMLElement): Record<'method' | 'url' | 'mark' | 'state' | 'track', HTMLElement> {
  const cell = (name: string): HTMLElement => element.querySelector(`.${name}`)!;
  return { method: cell('method'), url: cell('url'), mark: cell('mark'), state: cell('state'), track: cell('track') };
}

/** In two parts, so that a narrow column cuts the directory and spares what tells the requests apart. */
function paintName(url: HTMLElement, text: string): void {
  const cut = text.split('?')[0]!.slice(0, -1).lastIndexOf('/') + 1;
  setText(url.firstElementChild!, text.slice(0, cut));
  setText(url.lastElementChild!, text.slice(cut));
}

function paintTrack(track: HTMLElement, timeline: Timeline, { start, length, now }: Axis): void {
  childrenFor(track, timeline.spans, () => h('i')).forEach(([bar, span], index) => {
    const duration = endOf(timeline, index, now) - span.start;
    setAttributes(bar, {
      class: isOnNetwork(span.phase) ? 'attempt' : 'wait',
      'data-phase': span.hasFailed ? 'failed' : span.phase,
      title: `${span.result ?? PHASES[span.phase].label}: ${formatDuration(duration)}`,
    });
    bar.style.left = `${((span.start - start) / length) * 100}%`;
    bar.style.width = `${(duration / length) * 100}%`;
  });
}

function paintRow(element: HTMLElement, row: Row, axis: Axis): void {
  const { method, url, mark, state, track } = cellsOf(element);
  setAttributes(element, { 'data-kind': row.call ? 'member' : 'request' });
  setText(method, row.method);
  paintName(url, shortenUrl(row.url));
  setText(mark, marksOf(row));
  setText(state, stateOf(row));
  setAttributes(url, { title: row.url });
  setAttributes(state, { 'data-phase': row.phase, title: formatDuration((row.end ?? axis.now) - startOf(row)) });
  paintTrack(track, row, axis);
}

function paintGroup(element: HTMLElement, { call, members }: Group, axis: Axis, isFolded: boolean): void {
  const { method, url, mark, state, track } = cellsOf(element);
  setAttributes(element, { 'data-kind': 'group' });
  setText(method, isFolded ? '▸' : '▾');
  paintName(url, `Bulk call of ${formatCount(call.size)}`);
  setText(mark, members.length < call.size ? `${formatCount(members.length)} here` : '');
  setText(state, '');
  setAttributes(url, { title: isFolded ? 'Show its requests' : 'Hide its requests' });
  paintTrack(track, call, axis);
}

export function paintLine(element: HTMLElement, line: Line, axis: Axis, folded: ReadonlySet<BulkCall>): void {
  if (isGroup(line)) paintGroup(element, line, axis, folded.has(line.call));
  else paintRow(element, line, axis);
}
