// Each case is a page and a server. `page` makes the calls, and those that it makes with `get` are measured.
import { fixed, leaky, sliding } from '../unit/limits/limiters.js';
import { sleep, times } from '../unit/limits/server.js';

const up = [10, 50];
const ten = { requests: 10, per: 1000 };
const wait = (seconds) => ({ status: 429, headers: { 'retry-after': seconds } });

const layouts = {
  ids: (index) => `/items/${index}`,
  pages: (index) => `/items?page=${index}`,
  names: (index) => `/users/${String(index).replace(/\d/g, (digit) => 'abcdefghij'[digit])}/repos`,
  'ten collections': (index) => `/${'abcdefghij'[index % 10]}/${index}`,
  'three collections in a row': (index) => `/${'abc'[Math.floor(index / 100)]}/${index}`,
};

/** So many calls, at once or from a few `callers` that each wait for their last. */
const drain =
  ({ count = 300, callers = count, layout = 'ids' }) =>
  ({ get }) => {
    const paths = times(count, layouts[layout]).values();
    return Promise.all(
      times(callers, async () => {
        for (const path of paths) await get(path);
      }),
    );
  };

function against(kind, model, { requests, per, burst }, { rule, server, ...load } = {}) {
  const size = `${requests}/${per / 1000}s${burst ? ` burst ${burst}` : ''}`;
  const details = Object.entries({ ...server, ...load }).map(([name, value]) => `${name} ${value}`);
  return {
    name: [`${kind}: ${model.name} ${size}`, ...details].join(', '),
    rule,
    server: () => ({ up, limiter: model(requests, per, burst), ...server }),
    page: drain(load),
  };
}

const speaking = (kind, dialect) => (model, limit, options) => {
  const { server, ...rest } = against(kind, model, limit, options);
  return { ...rest, server: () => ({ ...server(), dialect }) };
};

const bare = speaking('bare 429', 'hidden');
const named = speaking('Retry-After', 'retryAfter');
const standard = speaking('RateLimit', 'standard');
const legacy = speaking('X-RateLimit', 'legacy');

const configured = (limit, server) =>
  against('configured', limit.burst ? leaky : sliding, limit, { rule: { limit }, server, count: 120 });

/** Four healthy reads every two seconds, beside calls to `troubled` paths that `respond` answers. */
const beside = (name, troubled, respond, healthy = (index) => `/api/items/${index}`) => ({
  name: `beside ${name}`,
  server() {
    const answer = respond();
    return { up: 100, respond: ({ init }) => (init.cache ? answer() : undefined) };
  },
  async page({ get, fetch }) {
    for (let round = 0; round < 12; round++) {
      for (const path of troubled(round)) fetch(path, { cache: 'no-store' }).catch(() => {});
      await sleep(400);
      await Promise.all([...times(4, (index) => get(healthy(index))), sleep(1600)]);
    }
  },
});

const always = (reply) => () => () => reply;
const once = (count, path) => (round) => (round ? [] : times(count, path));
const limitedTo = (requests) => () => {
  const limiter = fixed(requests, 1000);
  return () => (limiter(Date.now()).isAccepted ? {} : { status: 429 });
};
const spent = { headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 900 } };
const inThreeCollections = (index) => `/api/${'abc'[index % 3]}/${index}`;

const healthy = (name, server, load = {}) => ({ name, server: () => ({ up, ...server }), page: drain(load) });

export const cases = [
  ...[bare, named].flatMap((hidden) => [
    hidden(fixed, ten),
    hidden(sliding, ten, { layout: 'pages' }),
    hidden(sliding, ten, { layout: 'ten collections' }),
    hidden(fixed, ten, { layout: 'names' }),
    hidden(fixed, ten, { callers: 1 }),
    hidden(fixed, ten, { server: { work: 200 } }),
    hidden(sliding, { requests: 40, per: 5000 }),
    hidden(fixed, { requests: 60, per: 60_000 }),
    hidden(fixed, { requests: 20, per: 60_000 }, { layout: 'ten collections' }),
    hidden(sliding, { requests: 3, per: 5000 }, { count: 100 }),
    hidden(leaky, { ...ten, burst: 10 }),
    hidden(leaky, { ...ten, burst: 1 }),
  ]),
  named(fixed, { requests: 100, per: 60_000 }, { layout: 'three collections in a row' }),
  {
    ...bare(fixed, ten),
    name: 'bare 429: fixed 10/1s, with 20 s of maintenance',
    server: () => ({
      ...bare(fixed, ten).server(),
      respond: ({ sentAt }) => sentAt > 5000 && sentAt < 25_000 && { status: 503, headers: { 'retry-after': 20 } },
    }),
  },
  {
    page: drain({}),
    name: 'RateLimit: fixed 100/10s, of which another device spends 5 a second',
    server() {
      const limiter = fixed(100, 10_000);
      times(300, (index) => setTimeout(() => limiter(Date.now()), 200 * index));
      return { up, limiter, dialect: 'standard' };
    },
  },
  standard(fixed, ten),
  standard(
    fixed,
    { requests: 100, per: 10_000 },
    { rule: { limit: { requests: 100, per: 10_000 } }, server: { work: 3000 } },
  ),
  standard(sliding, { requests: 20, per: 2000 }),
  standard(leaky, { ...ten, burst: 10 }),
  standard(fixed, { requests: 10, per: 60_000 }, { count: 100 }),
  standard(fixed, { requests: 100, per: 60_000 }, { layout: 'names' }),
  standard(fixed, { requests: 100, per: 60_000 }, { layout: 'ten collections' }),
  standard(fixed, { requests: 30, per: 10_000 }, { server: { work: 3000 }, count: 120 }),
  legacy(fixed, { requests: 20, per: 2000 }),
  legacy(fixed, { requests: 100, per: 60_000 }, { callers: 4 }),
  configured(ten),
  configured(ten, { handshake: 400 }),
  configured(ten, { up: [80, 120], down: [80, 120] }),
  configured(ten, { work: 3000 }),
  configured(ten, { work: [50, 800] }),
  configured(ten, { up: [10, 200] }),
  configured({ ...ten, burst: 5 }),
  configured({ requests: 3, per: 10_000 }, { up: [10, 200], work: 3000 }),
  configured({ requests: 30, per: 10_000 }, { work: 3000 }),
  standard(fixed, ten, { rule: { limit: ten }, server: { work: 3000 }, count: 120 }),
  against('configured twice too high', sliding, ten, { rule: { limit: { requests: 20, per: 1000 } } }),
  healthy('healthy: 100 reads of 200 ms', { up: 200 }, { count: 100 }),
  healthy('healthy: 100 reads of 50 ms', { up: 50 }, { count: 100 }),
  healthy('healthy: 100 reads of 2 s', { up: 2000 }, { count: 100 }),
  healthy('one refusal in a long run', {
    respond: ({ path, sentAt }) => path === '/items/50' && sentAt < 600 && wait(1),
  }),
  healthy('refusals at random', { respond: () => Math.random() < 0.05 && { status: 429 } }),
  healthy('after five seconds of maintenance', { respond: ({ sentAt }) => sentAt > 50 && sentAt < 5000 && wait(5) }),
  beside('a poll that gets 429', () => ['/api/widget'], always({ status: 429 })),
  beside(
    '30 exports that must wait an hour',
    once(30, (index) => `/api/export/${index}`),
    always(wait(3600)),
  ),
  beside('three collections that must wait', once(12, inThreeCollections), always(wait(100))),
  beside('three collections with a spent quota', once(3, inThreeCollections), always(spent)),
  beside(
    'a paced search',
    once(100, (index) => `/api/search?q=${index}`),
    limitedTo(5),
  ),
  beside('three paced collections', once(100, inThreeCollections), limitedTo(5)),
  beside(
    'one id that is mostly refused',
    () => ['/api/items/9'],
    () => () => (Math.random() < 0.67 ? { status: 429 } : {}),
  ),
  beside(
    'one refused query',
    () => ['/proxy?to=dead'],
    always({ status: 429 }),
    (index) => `/proxy?to=${index}`,
  ),
];
