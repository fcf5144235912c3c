import type { Throttler } from '../index.js';
import { createCounts } from './counts.js';
import { createDetails } from './details.js';
import { button, h, keepFocus, setText } from './dom.js';
import { formatCount } from './format.js';
import { createGauges } from './gauges.js';
import { isolate } from './isolate.js';
import { createMask } from './mask.js';
import type { InspectorOptions } from './options.js';
import { createOutbox } from './outbox.js';
import { createRecorder } from './recorder.js';
import type { Session } from './session.js';
import { createToolbar } from './toolbar.js';
import { createWaterfall } from './waterfall.js';

/** Sampling visits every unfinished request, so a long queue is sampled less often. */
const samplingTime = (unfinished: number): number => (unfinished ? Math.max(50, unfinished / 40) : 200);

export interface Panel {
  /** To be called when the element has been moved in the document. */
  restoreScroll(this: void): void;
  close(): void;
}

/** Fills the shadow root and keeps it up to date. */
export function openPanel(root: ShadowRoot, throttler: Throttler, options: InspectorOptions): Panel {
  const { host } = root;
  const mask = createMask(options);
  // In a failure's reply, `code` is the error's and no one-time code.
  const replyMask = createMask({ ...options, unmask: ['code', ...(options.unmask ?? [])] });
  const closing = new AbortController();
  const { signal } = closing;
  const recorder = createRecorder(throttler, mask, options, forgetUser, signal);
  const filter = { text: '' };
  const session: Session = { throttler, recorder, mask, replyMask, filter, tab: 'requests', repaint, act };
  const toolbar = createToolbar(session, () => setOpen(false), signal);
  const counts = createCounts(session);
  const gauges = createGauges(session);
  const waterfall = createWaterfall(session);
  const details = createDetails(session, closeDetails);
  const stored = createOutbox(session, 'stored');
  const failed = createOutbox(session, 'failed');
  const requests = h('div', { class: 'requests' }, counts.element, waterfall.element, details.element);
  const pages = { requests, stored: stored.element, failed: failed.element };
  const views = { requests: [counts, details, waterfall], stored: [stored], failed: [failed] };
  const alert = h('p', { class: 'alert', role: 'alert' });
  const launcher = button('', () => setOpen(true), { class: 'launcher', title: 'Open the inspector' });
  const panel = h('div', { class: 'panel', role: 'region', 'aria-label': 'Request inspector' });
  let frame: number | undefined;
  let timer = setTimeout(tick);

  function paint(): void {
    frame = undefined;
    const { waiting } = throttler.status();
    setText(launcher, waiting ? `sluice · ${formatCount(waiting)} waiting` : 'sluice');
    if (!host.isConnected || (host.hasAttribute('floating') && !host.hasAttribute('open'))) return;
    keepFocus(panel, paintPanel, listInView);
  }

  function paintPanel(): void {
    for (const [tab, page] of Object.entries(pages)) page.hidden = tab !== session.tab;
    // Not `:has()`, after which WebKit fails to restyle the neighbours.
    requests.classList.toggle('with-details', !requests.hidden && !!session.selected);
    setText(alert, session.complaint ?? recorder.fault() ?? '');
    for (const view of [toolbar, gauges, ...views[session.tab]]) view.paint();
  }

  function listInView(): HTMLElement {
    const page = pages[session.tab];
    return page.querySelector('[role=listbox]') ?? page;
  }

  function repaint(): void {
    frame ??= requestAnimationFrame(paint);
  }

  function tick(): void {
    const { waiting, running } = throttler.status();
    timer = setTimeout(tick, samplingTime(waiting + running));
    recorder.sample();
    repaint();
  }

  async function act(action: () => unknown): Promise<void> {
    session.complaint = undefined;
    try {
      await action();
    } catch (error) {
      session.complaint = mask.value(error);
    }
    recorder.sample();
    repaint();
  }

  function forgetUser(): void {
    session.complaint = undefined;
    stored.forget();
    failed.forget();
    // Also what is out of sight, which would otherwise keep its text.
    keepFocus(panel, () => [...views.requests, gauges].forEach((view) => view.paint()), listInView);
  }

  function setOpen(isOpen: boolean): void {
    host.toggleAttribute('open', isOpen);
    (isOpen ? panel.querySelector('button')! : launcher).focus();
    repaint();
  }

  function closeDetails(): void {
    session.selected = undefined;
    listInView().focus();
    repaint();
  }

  isolate(panel, root, signal);
  panel.addEventListener('escape', () => {
    if (session.tab === 'requests' && session.selected) closeDetails();
    else if (host.hasAttribute('floating')) setOpen(false);
  });
  panel.append(toolbar.element, alert, ...Object.values(pages), gauges.element);
  root.replaceChildren(launcher, panel);
  repaint();

  return {
    restoreScroll: waterfall.restoreScroll,
    close() {
      clearTimeout(timer);
      cancelAnimationFrame(frame ?? 0);
      closing.abort();
      root.replaceChildren();
    },
  };
}
