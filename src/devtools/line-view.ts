import type { Axis } from './axis.js';
import { h, setAttributes, setText, syncChildren } from './dom.js';
import { formatDuration, shortenUrl } from './format.js';
import { isGroup, markOf, type Group, type Line } from './lines.js';
import { PHASES } from './phases.js';
import { endOf, startOf, type Row } from './row.js';

type Cells = [method: HTMLElement, url: HTMLElement, mark: HTMLElement, state: HTMLElement, track: HTMLElement];

export function createLine(): HTMLElement {
  const cell = (name: string): HTMLElement => h('span', { class: name });
  const url = h('span', { class: 'url' }, cell('directory'), cell('leaf'));
  const name = h('span', { class: 'name' }, cell('method'), url, cell('mark'));
  return h('div', { class: 'line', role: 'option' }, name, cell('state'), cell('track'));
}

function cellsOf(element: HTMLElement): Cells {
  const [name, state, track] = element.children;
  return [...name!.children, state, track] as Cells;
}

/** In two parts, so that a narrow column cuts the directory and spares what tells the requests apart. */
function paintName(url: HTMLElement, text: string): void {
  const cut = text.split('?')[0]!.slice(0, -1).lastIndexOf('/') + 1;
  setText(url.firstElementChild!, text.slice(0, cut));
  setText(url.lastElementChild!, text.slice(cut));
}

/** Draws the spans from `first` on. */
function paintTrack(track: HTMLElement, row: Row, first: number, { start, length, now }: Axis): void {
  syncChildren(
    track,
    row.spans.slice(first),
    () => h('i'),
    (bar, span, index) => {
      const duration = endOf(row, first + index, now) - span.start;
      setAttributes(bar, {
        class: span.phase === 'running' ? 'attempt' : 'wait',
        'data-phase': span.hasFailed ? 'failed' : span.phase,
        title: `${span.result ?? PHASES[span.phase].label}: ${formatDuration(duration)}`,
      });
      bar.style.left = `${((span.start - start) / length) * 100}%`;
      bar.style.width = `${(duration / length) * 100}%`;
    },
  );
}

function paintRow(element: HTMLElement, row: Row, axis: Axis): void {
  const [method, url, mark, state, track] = cellsOf(element);
  const priority = row.ticket?.priority ?? row.priority;
  setAttributes(element, { 'data-kind': row.batch === undefined ? 'request' : 'member' });
  setText(method, row.method);
  paintName(url, shortenUrl(row.url));
  setText(mark, [priority > 0 ? `↑${priority}` : '', markOf(row)].join(' ').trim());
  setText(state, (row.end !== undefined && row.result) || PHASES[row.phase].label);
  setAttributes(url, { title: row.url });
  setAttributes(state, { 'data-phase': row.phase, title: formatDuration((row.end ?? axis.now) - startOf(row)) });
  paintTrack(track, row, 0, axis);
}

function paintGroup(element: HTMLElement, { members }: Group, axis: Axis, isFolded: boolean): void {
  const [method, url, mark, state, track] = cellsOf(element);
  const first = members[0]!;
  setAttributes(element, { 'data-kind': 'group' });
  setText(method, isFolded ? '▸' : '▾');
  paintName(url, `Bulk call of ${members.length}`);
  setText(mark, '');
  setText(state, '');
  setAttributes(url, { title: isFolded ? 'Show its requests' : 'Hide its requests' });
  paintTrack(
    track,
    first,
    first.spans.findLastIndex(({ phase }) => phase === 'running'),
    axis,
  );
}

export function paintLine(element: HTMLElement, line: Line, axis: Axis, folded: ReadonlySet<number>): void {
  if (isGroup(line)) paintGroup(element, line, axis, folded.has(line.batch));
  else paintRow(element, line, axis);
}
