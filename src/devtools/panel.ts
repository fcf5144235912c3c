import type { Throttler } from '../index.js';
import { createCounts } from './counts.js';
import { createDetails } from './details.js';
import { button, h, setText } from './dom.js';
import { describeValue, formatCount } from './format.js';
import { createGauges } from './gauges.js';
import { createMask } from './mask.js';
import type { InspectorOptions } from './options.js';
import { createOutbox } from './outbox.js';
import { createRecorder } from './recorder.js';
import type { Session } from './session.js';
import { createToolbar } from './toolbar.js';
import { createWaterfall } from './waterfall.js';

/** Sampling visits every unfinished request, so a long queue is sampled less often. */
const samplingTime = (unfinished: number): number => (unfinished ? Math.max(50, unfinished / 40) : 200);

/** Fills the shadow root and keeps it up to date. Returns the function that undoes that. */
export function openPanel(root: ShadowRoot, throttler: Throttler, options: InspectorOptions): () => void {
  const { host } = root;
  const mask = createMask(options.mask);
  const recorder = createRecorder(throttler, mask, options, forgetUser);
  const session: Session = { throttler, recorder, mask, filter: { text: '' }, tab: 'requests', repaint, act };
  const toolbar = createToolbar(session, () => setOpen(false));
  const counts = createCounts(session);
  const gauges = createGauges(session);
  const waterfall = createWaterfall(session);
  const details = createDetails(session, closeDetails);
  const stored = createOutbox(session, 'stored');
  const failed = createOutbox(session, 'failed');
  const requests = h('div', { class: 'requests' }, counts.element, waterfall.element, details.element);
  const pages = { requests, stored: stored.element, failed: failed.element };
  const views = { requests: [waterfall, counts, details], stored: [stored], failed: [failed] };
  const alert = h('p', { class: 'alert', role: 'alert' });
  const launcher = button('', () => setOpen(true), { class: 'launcher', title: 'Open the inspector' });
  const panel = h('div', { class: 'panel', role: 'region', 'aria-label': 'Request inspector' });
  let frame: number | undefined;
  let timer = setTimeout(tick);

  function paint(): void {
    frame = undefined;
    const { waiting } = throttler.status();
    setText(launcher, waiting ? `sluice · ${formatCount(waiting)} waiting` : 'sluice');
    if (host.hasAttribute('floating') && !host.hasAttribute('open')) return;
    for (const [tab, page] of Object.entries(pages)) page.hidden = tab !== session.tab;
    for (const view of [...views[session.tab], toolbar, gauges]) view.paint();
    setText(alert, session.complaint ?? recorder.fault ?? '');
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
      session.complaint = mask.text(describeValue(error));
    }
    repaint();
  }

  function forgetUser(): void {
    session.complaint = undefined;
    stored.forget();
    failed.forget();
    // Also what is out of sight, which would otherwise keep its text.
    for (const view of [...views.requests, gauges]) view.paint();
  }

  function setOpen(isOpen: boolean): void {
    host.toggleAttribute('open', isOpen);
    (isOpen ? panel.querySelector('button')! : launcher).focus();
    repaint();
  }

  function closeDetails(): void {
    session.selected = undefined;
    waterfall.element.querySelector<HTMLElement>('[role=listbox]')!.focus();
    repaint();
  }

  panel.addEventListener('keydown', ({ key, target }) => {
    if (key !== 'Escape' || target instanceof HTMLInputElement) return;
    if (session.selected) closeDetails();
    else if (host.hasAttribute('floating')) setOpen(false);
  });
  panel.append(toolbar.element, alert, ...Object.values(pages), gauges.element);
  root.replaceChildren(launcher, panel);
  repaint();

  return () => {
    clearTimeout(timer);
    if (frame !== undefined) cancelAnimationFrame(frame);
    recorder.stop();
    root.replaceChildren();
  };
}
