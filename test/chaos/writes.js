const LISTS = 8;
// A write in doubt holds up its path for ten seconds, so there are many.
const IMPORTS = 100;

export const between = (random, least, most) => least + Math.floor(random() * (most - least + 1));

/** Stands in a write's body or headers, where it can be found in a bulk call too. */
export const tagOf = (id) => `write-${id}`;

export const idsIn = ({ headers = {}, body }) =>
  Array.from(`${headers['x-write']} ${body}`.matchAll(/write-(\d+)/g), ([, id]) => Number(id));

export const pick = (random, choices) => choices[between(random, 0, choices.length - 1)];

const list = (random) => `/lists/${between(random, 1, LISTS)}`;
const listOrItem = (random) => list(random) + pick(random, ['', '/items/1', '/items/2']);

/** `isKeyed` restates the rules in page.js. Keyed and unkeyed writes meet on the paths of the lists. */
const kinds = [
  (random) => ({ method: 'POST', path: list(random), isKeyed: true }),
  (random) => ({ method: 'PUT', path: listOrItem(random), isKeyed: true }),
  (random) => ({ method: 'PATCH', path: listOrItem(random), isKeyed: false }),
  (random) => ({
    method: 'POST',
    path: pick(random, ['/orders', '/payments']),
    isKeyed: true,
    sequence: `cart ${between(random, 1, 4)}`,
  }),
  () => ({ method: 'POST', path: '/payments', isKeyed: true, sequence: false }),
  () => ({ method: 'POST', path: '/events', isKeyed: false, sequence: false }),
];

/** These have no key, and their rule has a `reconcile`. The other writes with no key are under a `probe`. */
const reconciledKind = (random) => ({
  method: 'POST',
  path: `/imports/${between(random, 1, IMPORTS)}`,
  isKeyed: false,
  isReconciled: true,
  sequence: pick(random, [undefined, false]),
});

/** Like, unlike, like: calls that are equal byte for byte. Only `prepare` tells the server which is which. */
const identicalWrite = (random, id) => ({
  id,
  method: 'POST',
  path: '/likes',
  isKeyed: true,
  body: JSON.stringify({ isLiked: random() < 0.7 }),
});

function distinctWrite(random, id, hasReconcile) {
  const kind = pick(random, hasReconcile ? [...kinds, reconciledKind] : kinds)(random);
  return {
    id,
    ...kind,
    body: JSON.stringify({ tag: tagOf(id), text: `${id}é`.repeat(between(random, 0, 200)) }),
    // A blob takes a while to read, and the calls after it must not overtake it.
    // In a sequence, one that was cut off by its page's death would rightly fail all the rest.
    isBlob: random() < 0.1 && !kind.sequence,
    priority: pick(random, [0, 0, 0, 10]),
  };
}

export function randomWrite(random, id, hasReconcile) {
  const write = random() < 0.1 ? identicalWrite(random, id) : distinctWrite(random, id, hasReconcile);
  // An aborted step would rightly fail the rest of its sequence.
  return random() < 0.1 && !write.sequence ? { ...write, abortAfter: pick(random, [0, 3, 20, 100, 400]) } : write;
}
