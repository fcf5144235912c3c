import { createThrottler, graphql, indexedDbStorage } from 'sluice-fetch';

const ROWS = `${location.origin}/api/rows`;
const JSON_TYPE = { 'content-type': 'application/json' };
const PROBE = `${location.origin}/api/health`;

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const ok = (body = '{}') => new Response(body, { headers: { ...JSON_TYPE, 'content-length': body.length } });
const post = (body, throttle) => ({ method: 'POST', headers: JSON_TYPE, body, throttle });

/** JSON of about that size, in small nested fields. One is named so much like a password that it has to be looked at. */
const rowOf = (id, bytes) =>
  JSON.stringify({ id, passwordHint: 'none', items: range(bytes / 25, (n) => ({ at: { name: `n${n}` } })) });

const queryOf = (id, bytes) =>
  JSON.stringify({ query: `query Q${id} { ${'note(tag: "a") { id }   '.repeat(bytes / 25)} }` });

function check(what, actual, expected) {
  if (actual !== expected) throw new Error(`${what}: ${actual}, and not ${expected}`);
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Runs `work` with a throttler on this stand-in network, and with a database of its own if the rule stores. */
async function using(rule, fetch, work) {
  const storage = rule.persist ? indexedDbStorage({ name: crypto.randomUUID() }) : undefined;
  const throttler = createThrottler({ storage, user: () => null, fetch, rules: { [ROWS]: rule } });
  await throttler.stored();
  try {
    return await work(throttler);
  } finally {
    await throttler.close();
  }
}

const readAll = ({ fetch }, bodies) => Promise.all(bodies.map(async (body) => (await fetch(ROWS, post(body))).text()));

async function storeAll({ enqueue }, count, bytes) {
  await Promise.all(range(count, (id) => enqueue(ROWS, post(rowOf(id, bytes), { sequence: false })).persisted));
}

const until = async (isMet) => {
  while (!isMet()) await new Promise((resolve) => setTimeout(resolve, 5));
};

/** Each is asked twice. They have one length and differ only at the end, as one long query with its variables does. */
async function timeSharing(count, bytes) {
  const row = rowOf(0, bytes);
  const bodies = range(count, (id) => `[${row},${1e6 + (id >> 1)}]`);
  let calls = 0;
  const fetch = async () => (calls++, ok());
  const time = await using({ readOnly: true, dedupe: true }, fetch, (throttler) =>
    timed(() => readAll(throttler, bodies)),
  );
  check('calls', calls, count / 2);
  return time;
}

const WORK = {
  'graphql: queries and replies': {
    counts: [40, 10],
    time(count, bytes) {
      const bodies = range(count, (id) => queryOf(id, bytes));
      const reply = `{"data":${rowOf(0, bytes)},"errors":[{"message":"In part","path":["note"]}]}`;
      check('a read', graphql.readOnly(post(bodies[0])), true);
      return using(
        graphql,
        async () => ok(reply),
        (throttler) => timed(() => readAll(throttler, bodies)),
      );
    },
  },
  'readOnly with dedupe': { counts: [100, 20], time: timeSharing },
  'the same, at 20 times these sizes': { counts: [100, 2], time: (count, bytes) => timeSharing(count, 20 * bytes) },
  'the password check, with the call': {
    counts: [200, 10],
    time: (count, bytes) =>
      using({ persist: true, idempotent: true }, ok, async ({ fetch }) => {
        // Each is refused at its last field, so the disk plays no part.
        const body = `${rowOf(0, bytes).slice(0, -1)},"last":{"password":"x"}}`;
        let refused = 0;
        const time = await timed(() => Promise.all(range(count, () => fetch(ROWS, post(body)).catch(() => refused++))));
        check('refused', refused, count);
        return time;
      }),
  },
  'probe: delivery after an outage': {
    counts: [50, 5],
    time(count, bytes) {
      let isDown = true;
      let delivered = 0;
      async function fetch(_url, { method }) {
        if (isDown) return new Response(null, { status: 502 });
        if (method === 'POST') delivered++;
        return ok();
      }
      return using({ persist: true, probe: PROBE }, fetch, async (throttler) => {
        await storeAll(throttler, count, bytes);
        await until(() => throttler.status().blockedBy === 'offline');
        isDown = false;
        const time = await timed(() => (throttler.retryNow(), throttler.idle()));
        check('delivered', delivered, count);
        return time;
      });
    },
  },
  'reconcile: every reply was a 500': {
    counts: [50, 5],
    time(count, bytes) {
      let sent = 0;
      let asked = 0;
      const fetch = async (_url, { method }) =>
        method === 'POST' ? (sent++, new Response(null, { status: 500 })) : ok();
      async function reconcile(request, context) {
        asked++;
        return context.fetch(`${ROWS}?id=${(await request.json()).id}`);
      }
      return using({ persist: true, reconcile }, fetch, async (throttler) => {
        await storeAll(throttler, count, bytes);
        await until(() => sent === count && !throttler.status().running);
        // Skips the ten seconds for which a write is left alone before it is asked about.
        const { now } = Date;
        Date.now = () => now() + 11_000;
        const time = await timed(() => (throttler.retryNow(), throttler.idle()));
        check('asked', asked, count);
        check('sent', sent, count);
        return time;
      });
    },
  },
};

export const usualCounts = () => Object.entries(WORK).map(([name, { counts }]) => [name, ...counts]);

export const timeWork = (name, count, bytes) => WORK[name].time(count, bytes);
