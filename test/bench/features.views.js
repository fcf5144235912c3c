// Loads in which the page shows the queue while it drains.
import { createElement } from 'react';
import { flushSync } from 'react-dom';
import { createRoot } from 'react-dom/client';
import { pendingWrites } from 'sluice-fetch';
import { mountInspector } from 'sluice-fetch/devtools';
// The site's copy of the library has a React of its own, and a page can use only one.
import { usePending, useQueueStatus } from '../../dist/react/index.js';
import { all, api, check, json, nextTask, range, setUp, setUpStored } from './features.rig.js';

const note = (id) => `${api}/notes/${id}`;
const save = (throttler, id) => throttler.fetch(note(id), json('PUT', { id }, { meta: { id } }));

/** Drains a backlog under a view. `show` sets that up, and returns what takes it down. */
async function watch(count, show) {
  const { throttler, sent } = setUp({ concurrency: 6, limit: { requests: 1_000_000, per: 1000 } });
  const enqueue = (id) => throttler.enqueue(`${api}/part${id % 20}/${id}`, { throttle: { priority: id % 7 } });
  const tickets = range(count, enqueue);
  const hide = show(throttler, tickets);
  await Promise.all(tickets.map(({ result }) => result));
  hide();
  check('calls', sent.length, count);
  return throttler;
}

const atEachChange = (draw) => (throttler, tickets) => throttler.subscribe(() => draw(throttler, tickets));

/** Lists a backlog once, with each request's place and wait. */
async function listOnce(count, rules, enqueue) {
  const { throttler } = setUp({}, { rules });
  await throttler.fetch(note(0));
  const tickets = range(count, (id) => enqueue(throttler, id));
  await nextTask();
  const rows = tickets.map((ticket) => ({ position: ticket.position(), eta: ticket.eta() }));
  check('rows that wait', rows.filter(({ position, eta }) => position !== null && eta > 0).length, count);
  for (const ticket of tickets.toReversed()) ticket.resolve();
  return throttler;
}

const hourly = { [api]: { limit: { requests: 1, per: 3_600_000 } } };

/** A list in which each row has a hook for its own URL. Twenty of the rows are saved. */
async function renderRows(count, useText) {
  const { throttler } = setUpStored([pendingWrites]);
  const seen = new Set();
  function Row({ id }) {
    const text = useText(throttler, note(id));
    if (text) seen.add(id);
    return createElement('li', null, text);
  }
  const root = createRoot(document.createElement('ul'));
  flushSync(() => root.render(range(count, (id) => createElement(Row, { id, key: id }))));
  await all(20, (id) => save(throttler, id));
  root.unmount();
  check('rows that showed a write', seen.size, 20);
  return throttler;
}

export const views = {
  'backlog: status at each change': [
    500,
    (count) =>
      watch(
        count,
        atEachChange(({ status }) => [status(), status(`${api}/part3`)]),
      ),
  ],
  'backlog: eta at each change': [
    500,
    (count) =>
      watch(
        count,
        atEachChange(({ eta }, tickets) => [eta(), eta(`${api}/part3`), tickets.at(-1).eta()]),
      ),
  ],
  'backlog: the inspector, open': [
    200,
    (count) => watch(count, (throttler) => mountInspector(throttler, { open: true })),
  ],
  'every position and eta: ordered writes': [
    300,
    (count) => listOnce(count, hourly, ({ enqueue }, id) => enqueue(note(1), json('PATCH', { id }))),
  ],
  'every position and eta: a partition each': [
    100,
    (count) =>
      listOnce(
        count,
        { ...hourly, [`${api}/notes`]: { concurrency: 1, partition: ({ url }) => url } },
        ({ enqueue }, id) => enqueue(note(id)),
      ),
  ],
  'pending: listed at each change while delivered': [
    100,
    async (count) => {
      const { throttler } = setUpStored([pendingWrites]);
      throttler.subscribe(() => throttler.pending(`${api}/notes`, 0));
      await all(count, (id) => save(throttler, id));
      check('listed writes', throttler.pending(`${api}/notes`, 0).length, count);
      return throttler;
    },
  ],
  'React: useQueueStatus in each row': [
    200,
    (count) => renderRows(count, (throttler, url) => useQueueStatus(throttler, url).stored || ''),
  ],
  'React: usePending in each row': [
    200,
    (count) => renderRows(count, (throttler, url) => usePending(throttler, url)[0]?.state),
  ],
};
