import { fitAxis, TICKS } from './axis.js';
import type { BulkCall } from './calls.js';
import { button, childrenFor, h, setAttributes, setText, type View } from './dom.js';
import { formatDuration } from './format.js';
import { createLine, paintLine } from './line-view.js';
import { isGroup, keyOf, linesOf, type Line } from './lines.js';
import type { Session } from './session.js';

export const LINE_HEIGHT = 24;
/** The share of the view that shows requests still to go, while it follows the queue. */
const LOOKAHEAD = 0.2;

export interface WaterfallView extends View {
  /** A list that is moved in the document loses its place. It gets it back at the next paint, when it is in view. */
  restoreScroll(this: void): void;
}

/** The list of requests. Only the lines in view have elements. */
export function createWaterfall(session: Session): WaterfallView {
  const { recorder, filter } = session;
  const ticks = Array.from({ length: TICKS }, () => h('span'));
  const scale = h('span', { class: 'ticks' }, ...ticks);
  const heading = h('div', { class: 'heading' }, h('span', {}, 'Request'), h('span', {}, 'State'), scale);
  const inView = h('div');
  const spacer = h('div', { class: 'spacer' }, inView);
  const list = h('div', { class: 'list', role: 'listbox', tabindex: '0', 'aria-label': 'Requests' }, spacer);
  const empty = h('p', { class: 'empty' });
  const follow = button('Follow the queue', resumeFollowing, { class: 'follow' });
  const folded = new Set<BulkCall>();
  let lines: Line[] = [];
  let linesVersion = '';
  let foldedUnder = '';
  let shown: Line[] = [];
  let scrolledTo = 0;
  let firstInView = 0;
  let firstUnsent = 0;
  /** Where we last scrolled to, while following the front of the queue. Anywhere else is the reader's doing. */
  let followedTo: number | undefined = 0;
  let wasResized = false;
  let wasMoved = false;
  let cursor: ReturnType<typeof keyOf> | undefined;
  let hasCursorMoved = false;
  /** The line that the pointer went down on. By the time of the click, its element may show another. */
  let pressed: Line | undefined;

  const indexOf = (key: typeof cursor): number => lines.findIndex((line) => keyOf(line) === key);

  /** Works the lines out again, and keeps the top one in its place. */
  function refreshLines(): void {
    const { scrollTop } = list;
    const topIndex = Math.floor(scrollTop / LINE_HEIGHT);
    const top = lines[topIndex];
    lines = linesOf(recorder.rows, filter, folded);
    firstUnsent = lines.findLastIndex((line) => isGroup(line) || line.hasLeft) + 1;
    spacer.style.height = `${lines.length * LINE_HEIGHT}px`;
    if (cursor !== undefined && indexOf(cursor) < 0) cursor = undefined;
    if (!lines.length) followedTo = 0;
    const shift = top ? indexOf(keyOf(top)) - topIndex : 0;
    if (shift && topIndex + shift >= 0) list.scrollTop = scrollTop + shift * LINE_HEIGHT;
  }

  function reveal(index: number): void {
    const top = index * LINE_HEIGHT;
    if (index >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + LINE_HEIGHT - list.clientHeight));
  }

  function resumeFollowing(): void {
    followedTo = list.scrollTop;
    list.focus();
    session.repaint();
  }

  function paint(): void {
    if (wasMoved) list.scrollTop = scrolledTo;
    const end = Math.max(0, list.scrollHeight - list.clientHeight);
    const movedBy = followedTo === undefined ? 0 : list.scrollTop - Math.min(followedTo, end);
    // A list that is hidden or resized can move back without the reader's help, but never forward.
    if (movedBy > 1 || (movedBy < -1 && !wasResized)) followedTo = undefined;
    wasResized = wasMoved = false;
    const search = [filter.phase, filter.text].join();
    // A fold must not hide what the reader has begun to look for.
    if (search !== foldedUnder) folded.clear();
    foldedUnder = search;
    const version = [recorder.version, folded.size, search].join();
    if (version !== linesVersion) refreshLines();
    linesVersion = version;
    if (followedTo !== undefined) {
      list.scrollTop = (firstUnsent - Math.floor((list.clientHeight / LINE_HEIGHT) * (1 - LOOKAHEAD))) * LINE_HEIGHT;
      followedTo = list.scrollTop;
    }
    // Only now, since the details that it opened may have taken some of the list's height.
    if (hasCursorMoved) reveal(indexOf(cursor));
    hasCursorMoved = false;
    follow.hidden = followedTo !== undefined || list.scrollHeight <= list.clientHeight;

    scrolledTo = list.scrollTop;
    firstInView = Math.floor(scrolledTo / LINE_HEIGHT);
    shown = lines.slice(firstInView, firstInView + Math.ceil(list.clientHeight / LINE_HEIGHT) + 1);
    const axis = fitAxis(shown, performance.now());
    inView.style.transform = `translateY(${firstInView * LINE_HEIGHT}px)`;
    list.removeAttribute('aria-activedescendant');
    childrenFor(inView, shown, createLine).forEach(([element, line], offset) => {
      const position = firstInView + offset + 1;
      const isCursor = keyOf(line) === cursor;
      const id = `line-${position}`;
      setAttributes(element, { id, 'aria-posinset': position, 'aria-setsize': lines.length });
      setAttributes(element, { 'aria-selected': isCursor });
      if (isCursor) list.setAttribute('aria-activedescendant', id);
      paintLine(element, line, axis, folded);
    });

    ticks.forEach((tick, index) =>
      setText(tick, shown.length ? formatDuration((axis.length / TICKS) * (index + 1)) : ''),
    );
    empty.hidden = lines.length > 0;
    setText(empty, recorder.size() ? 'No listed request matches.' : 'Requests appear here as they are made.');
  }

  function moveTo(line: Line | undefined): void {
    if (!line) return;
    cursor = keyOf(line);
    hasCursorMoved = true;
    followedTo = undefined;
    session.selected = isGroup(line) ? undefined : line;
    session.repaint();
  }

  function activate(line: Line | undefined): void {
    moveTo(line);
    if (line && isGroup(line) && !folded.delete(line.call)) folded.add(line.call);
  }

  const lineAt = ({ target }: Event): Line | undefined =>
    shown[[...inView.children].findIndex((element) => element.contains(target as Node))];

  new ResizeObserver(() => {
    wasResized = true;
    // Until the next paint, a scroll back would be put down to the resize.
    session.repaint();
  }).observe(list);
  list.addEventListener('scroll', session.repaint);
  inView.addEventListener('pointerdown', (event) => {
    pressed = lineAt(event);
    followedTo = undefined;
  });
  inView.addEventListener('click', (event) => {
    // A click that comes from a screen reader may have no press before it.
    activate(pressed ?? lineAt(event));
    pressed = undefined;
  });
  list.addEventListener('keydown', (event) => {
    const index = indexOf(cursor);
    const page = Math.floor(list.clientHeight / LINE_HEIGHT);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (step) moveTo(lines[Math.max(0, Math.min((index < 0 ? firstInView - 1 : index) + step, lines.length - 1))]);
    else if (event.key === 'Enter' || event.key === ' ') activate(lines[index]);
    else return;
    event.preventDefault();
  });

  const waterfall = h('div', { class: 'waterfall' }, heading, list, empty, follow);
  return { element: waterfall, paint, restoreScroll: () => void (wasMoved = true) };
}
