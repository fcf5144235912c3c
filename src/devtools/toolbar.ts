import { button, h, setAttributes, setDisabled, setText, type View } from './dom.js';
import { formatCount } from './format.js';
import type { Session, Tab } from './session.js';

const TAB_LABELS: Record<Tab, string> = { requests: 'Requests', stored: 'Stored', failed: 'Failed' };

export function createToolbar(session: Session, close: () => void, signal: AbortSignal): View {
  const { throttler, recorder, act } = session;
  /** Set while the panel's own pause is on. It leaves the app's pauses alone. */
  let undoPause: (() => void) | undefined;

  function togglePause(): void {
    undoPause?.();
    undoPause = undoPause ? undefined : throttler.pause();
  }

  /** A pause of some URLs shows only in the requests that it holds. */
  const holdsAny = (): boolean => throttler.isPaused() || [...recorder.rows].some(({ phase }) => phase === 'paused');

  const tabs = (Object.keys(TAB_LABELS) as Tab[]).map((tab) => {
    const count = h('b');
    const element = button(TAB_LABELS[tab], () => act(() => (session.tab = tab)), { 'data-tab': tab });
    element.append(' ', count);
    return { tab, count, element };
  });
  const search = h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter requests' });
  search.addEventListener('input', () => act(() => (session.filter.text = search.value)));
  search.addEventListener('escape', (event) => {
    if (search.value) event.stopPropagation();
    void act(() => (session.filter.text = search.value = ''));
  });
  signal.addEventListener('abort', () => undoPause?.());
  const pause = button('Pause', () => act(togglePause));
  const resumeAll = button('Resume all', () => act(throttler.resume), { title: "Lift the app's own pauses" });
  const retry = button('Retry now', () => act(throttler.retryNow), { title: 'Try what is backing off or offline' });
  const clear = button('Clear', () => act(recorder.clear), { title: 'Forget the finished requests' });
  const dismiss = button('×', close, { class: 'close dismiss', 'aria-label': 'Close the inspector' });
  const tabList = h('div', { class: 'tabs' }, ...tabs.map(({ element }) => element));

  return {
    element: h('div', { class: 'toolbar' }, tabList, search, resumeAll, pause, retry, clear, dismiss),
    paint() {
      const { stored, failed, waiting, running } = throttler.status();
      const counts = { requests: recorder.size(), stored, failed };
      for (const { tab, count, element } of tabs) {
        setText(count, formatCount(counts[tab]));
        setAttributes(element, { 'aria-pressed': tab === session.tab });
      }
      if (!throttler.isPaused()) undoPause = undefined;
      setText(pause, undoPause ? 'Resume' : 'Pause');
      resumeAll.hidden = !!undoPause || !holdsAny();
      setDisabled(retry, !waiting && !stored);
      setDisabled(clear, recorder.size() <= waiting + running && !recorder.fault());
    },
  };
}
