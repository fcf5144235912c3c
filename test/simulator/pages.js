// Generated pages. A page is a few activities, each a list of calls on one collection, and the same for the same seed.
import { seededRandom } from '../support/random.js';

export const API = 'https://api.example.com';
export const OTHER_API = 'https://other.example.com';
export const PAGE_LIFE = 20_000;
/** Every credential holds this text, so that it can be looked for on the disk. */
export const SECRET = 'hunter2';

const NAMES = ['notes', 'users', 'photos', 'orders', 'tags', 'search', 'reports', 'events'];

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export function createDice(seed) {
  const random = seededRandom(seed);
  const between = (least, most) => least + Math.floor(random() * (most - least + 1));
  return { between, chance: (share) => random() < share, oneOf: (...list) => list[between(0, list.length - 1)] };
}

const anItem = (dice) => `/${dice.between(1, 1000)}`;

/** One kind of request, many times over. A few writes are invalid, and get a 422. */
function requestsOfAKind(dice) {
  const method = dice.oneOf('GET', 'GET', 'GET', 'GET', 'POST', 'POST', 'PUT', 'PATCH', 'DELETE');
  return () => ({
    method,
    path: method === 'POST' ? '' : anItem(dice),
    isInvalid: method !== 'GET' && dice.chance(0.05),
  });
}

/** Each gives its calls. `after` is the time since the call before, which is awaited first if the call `follows` it. */
const activities = {
  load: (dice) => times(dice.between(1, 5), (index) => ({ path: index ? anItem(dice) : '' })),
  poll(dice) {
    const after = dice.oneOf(1000, 2000, 5000);
    return times(12_000 / after, () => ({ after }));
  },
  burst: (dice) => times(dice.oneOf(4, 8, 15, 30, 60), requestsOfAKind(dice)),
  loop: (dice) => times(dice.between(4, 20), requestsOfAKind(dice)).map((call) => ({ ...call, follows: true })),
  autosave(dice) {
    const path = anItem(dice);
    const replace = dice.chance(0.5) ? `autosave ${path}` : undefined;
    return times(dice.between(3, 10), () => ({ method: 'PUT', path, replace, after: dice.between(100, 1500) }));
  },
  upload: (dice) =>
    times(dice.oneOf(1, 2, 4, 10), () => ({ method: 'PUT', path: anItem(dice), extraTime: dice.between(2000, 8000) })),
  abort: (dice) =>
    times(dice.between(2, 6), requestsOfAKind(dice)).map((call) => ({
      ...call,
      after: dice.between(0, 300),
      abortAfter: dice.between(1, 600),
    })),
  // Sometimes a double click. A careless app forgets to keep its credentials out of a rule that stores writes.
  login(dice) {
    const credential = dice.oneOf({ fields: { password: SECRET } }, { path: `?access_token=${SECRET}` });
    const call = { method: 'POST', ...credential, hasCredential: true, isCareless: dice.chance(0.3) };
    return times(dice.between(1, 2), () => ({ ...call, after: 150 }));
  },
};

export function generatePage(seed) {
  const dice = createDice(seed);
  const prefix = dice.oneOf('', '/api', '/api', '/api/v2');
  const collectionAt = (origin, name) => ({ origin, url: `${origin}${prefix}/${name}`, work: dice.between(5, 250) });
  const collections = NAMES.slice(0, dice.between(2, NAMES.length)).map((name, index) =>
    collectionAt(index > 0 && dice.chance(0.2) ? OTHER_API : API, name),
  );
  const session = collectionAt(API, 'session');
  let count = 0;

  function complete({ method = 'GET', path = '', fields, ...call }, collection) {
    const id = count++;
    const body = ['GET', 'DELETE'].includes(method) ? undefined : JSON.stringify({ id, ...fields });
    return { after: 0, extraTime: 0, ...call, id, method, url: collection.url + path, body, collection };
  }

  function activity(kind, collection) {
    const startAt = kind === 'load' ? dice.between(0, 50) : dice.between(0, PAGE_LIFE / 2);
    const calls = activities[kind](dice).map((call) => complete(call, collection));
    return { kind, collection, startAt, calls, tab: dice.between(0, 1) };
  }

  const kinds = ['load', 'poll', 'poll', 'burst', 'burst', 'loop', 'autosave', 'upload', 'abort'];
  const page = [
    activity('load', collections[0]),
    ...times(dice.between(3, 8), () => activity(dice.oneOf(...kinds), dice.oneOf(...collections))),
    ...(dice.chance(0.4) ? [activity('login', session)] : []),
  ];
  return { seed, prefix, activities: page, calls: page.flatMap(({ calls }) => calls) };
}
