const LISTS = 8;

export const between = (random, least, most) => least + Math.floor(random() * (most - least + 1));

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

export function randomWrite(random, id) {
  const kind = pick(random, kinds)(random);
  return {
    id,
    ...kind,
    body: JSON.stringify({ id, text: `${id}é`.repeat(between(random, 0, 200)) }),
    // A blob takes a while to read, and the calls after it must not overtake it.
    // In a sequence, one that was cut off by its page's death would rightly fail all the rest.
    isBlob: random() < 0.1 && !kind.sequence,
    priority: pick(random, [0, 0, 0, 10]),
  };
}
