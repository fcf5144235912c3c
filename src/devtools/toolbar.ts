import { button, h, setAttributes, setText, type View } from './dom.js';
import { formatCount } from './format.js';
import type { Session, Tab } from './session.js';

const TAB_LABELS: Record<Tab, string> = { requests: 'Requests', stored: 'Stored', failed: 'Failed' };

export function createToolbar(session: Session, close: () => void): View {
  const { throttler, recorder, act } = session;
  // An empty queue does not show that it is paused, so our own pause is remembered.
  let hasPaused = false;
  const isPaused = (): boolean => hasPaused || throttler.status().blockedBy === 'paused';

  function togglePause(): void {
    hasPaused = !isPaused();
    if (hasPaused) throttler.pause();
    else throttler.resume();
  }

  const tabs = (Object.keys(TAB_LABELS) as Tab[]).map((tab) => {
    const count = h('b');
    const element = button(TAB_LABELS[tab], () => act(() => (session.tab = tab)), { 'data-tab': tab });
    element.append(' ', count);
    return { tab, count, element };
  });
  const search = h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter requests' });
  search.addEventListener('input', () => act(() => (session.filter.text = search.value)));
  const pause = button('Pause', () => act(togglePause));
  const retry = button('Retry now', () => act(throttler.retryNow), { title: 'Try what is backing off or offline' });
  const clear = button('Clear', () => act(recorder.clear), { title: 'Forget the finished requests' });

  return {
    element: h(
      'div',
      { class: 'toolbar' },
      h('div', { class: 'tabs' }, ...tabs.map(({ element }) => element)),
      search,
      pause,
      retry,
      clear,
      button('×', close, { class: 'close dismiss', 'aria-label': 'Close the inspector' }),
    ),
    paint() {
      const { stored, failed, waiting, running, blockedBy } = throttler.status();
      const counts = { requests: recorder.rows.size, stored, failed };
      for (const { tab, count, element } of tabs) {
        setText(count, formatCount(counts[tab]));
        setAttributes(element, { 'aria-pressed': tab === session.tab });
      }
      // The app has resumed by itself.
      if (blockedBy && blockedBy !== 'paused') hasPaused = false;
      setText(pause, isPaused() ? 'Resume' : 'Pause');
      search.disabled = session.tab !== 'requests';
      retry.disabled = !waiting && !stored;
      clear.disabled = recorder.rows.size <= waiting + running && !recorder.fault;
    },
  };
}
