import { createThrottler } from 'sluice-fetch';
import { seededRandom } from '../support/random.js';

const origin = 'https://api.example.com';
const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const rules = { [origin]: { limit: { requests: 1, per: 3_600_000 }, maxQueued: 200_000 } };

/** Each gets a throttler with a backlog and gives one use of a member. `ticket()` picks a waiting one at random. */
const uses = {
  'enqueue, abort': ({ throttler }) => throttler.enqueue(`${origin}/items/new`).abort('stop'),
  'run, resolve': ({ throttler }) => throttler.run(origin, () => {}).resolve(),
  setPriority: ({ ticket, random }) => ticket().setPriority(Math.floor(random() * 100)),
  'ticket.position': ({ ticket }) => ticket().position(),
  'ticket.eta': ({ ticket }) => ticket().eta(),
  'ticket.blockedBy': ({ ticket }) => ticket().blockedBy,
  status: ({ throttler }) => throttler.status(),
  'status(url)': ({ throttler }) => throttler.status(`${origin}/items`),
  eta: ({ throttler }) => throttler.eta(),
  usage: ({ throttler }) => throttler.usage(origin),
  'subscribe, on': ({ throttler }) => [throttler.subscribe(() => {})(), throttler.on('queued', () => {})()],
  'pause, resume': ({ throttler }) => [throttler.pause(), throttler.resume()],
  retryNow: ({ throttler }) => throttler.retryNow(),
  'tickets (lists all)': ({ throttler }) => throttler.tickets(),
  'configure (moves all)': ({ throttler }) => throttler.configure(rules),
  '1,000 positions and etas, after a change'({ ticket, random }) {
    ticket().setPriority(Math.floor(random() * 100));
    range(1000, ticket).forEach((shown) => [shown.position(), shown.eta()]);
  },
};

const BUDGET = 60;

/** Microseconds for each use, with so many requests waiting. */
export async function timeMembers(waiting) {
  const random = seededRandom(1);
  const throttler = createThrottler({ fetch: async () => new Response(), rules });
  await throttler.fetch(origin);
  const tickets = range(waiting, (id) =>
    throttler.enqueue(`${origin}/items/${id}`, { throttle: { priority: id % 10 } }),
  );
  const context = { throttler, random, ticket: () => tickets[Math.floor(random() * waiting)] };
  const times = {};
  for (const [name, use] of Object.entries(uses)) {
    // The first use of a status counts its requests, once.
    use(context);
    await new Promise((resolve) => setTimeout(resolve));
    const start = performance.now();
    let count = 0;
    for (let group = 1; performance.now() - start < BUDGET; group *= 2) {
      for (let left = group; left--; count++) use(context);
    }
    times[name] = ((performance.now() - start) * 1000) / count;
  }
  if (throttler.status().waiting !== waiting) throw new Error('The backlog did not stay as it was.');
  for (const ticket of tickets) ticket.resolve();
  await throttler.close();
  return times;
}
