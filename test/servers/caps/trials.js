const MIB = 2 ** 20;

/** A gibibyte whose parts share one mebibyte of memory. */
const hugeBlob = () => new Blob(Array(1024).fill(new Blob([new Uint8Array(MIB)])));

const endlessStream = () => new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(MIB).fill(1)) });

function hugeForm() {
  const form = new FormData();
  form.append('file', hugeBlob());
  return form;
}

/** The arguments of a POST that is far too large to keep in memory. */
const hugePosts = {
  blob: (url) => [url, { method: 'POST', body: hugeBlob() }],
  form: (url) => [url, { method: 'POST', body: hugeForm() }],
  request: (url) => [new Request(url, { method: 'POST', body: hugeBlob() })],
  'endless request': (url) => [new Request(url, { method: 'POST', body: endlessStream(), duplex: 'half' })],
};

const post = (url, body) => [url, { method: 'POST', body, headers: { 'content-type': 'application/json' } }];
const bulkCall = (origin, body) =>
  new Request(`${origin}/batch`, {
    method: 'POST',
    headers: { 'content-type': 'application/x-sluice-batch' },
    body,
    duplex: 'half',
  });
const range = (length) => Array.from({ length }, (_, index) => index);
const describeError = ({ name, message, cause }) => `${name}: ${message}${cause ? ` (${cause.message})` : ''}`;
const outcomeOf = (reply) => reply.then((response) => response.text()).catch(describeError);

export function createTrials(sluice) {
  const { createThrottler, indexedDbStorage } = sluice;
  const storing = (fetch) =>
    createThrottler({
      fetch,
      storage: indexedDbStorage({ name: 'caps' }),
      user: () => null,
      rules: { '*': { persist: true, idempotencyKey: true } },
    });

  return {
    async flood(origin, calls, rule) {
      const reply = new Response();
      const throttler = createThrottler({ fetch: async () => reply, rules: { '*': rule } });
      const seen = { sent: 0, firstSent: Infinity, lastSent: 0, refused: {} };
      const onRefused = ({ name }) => (seen.refused[name] = (seen.refused[name] ?? 0) + 1);
      throttler.pause();
      // A stack would cost more time than all the rest.
      Error.stackTraceLimit = 0;
      for (let call = 0; call < calls; call++) {
        throttler.fetch(`${origin}/items`).then(() => {
          seen.sent++;
          seen.firstSent = Math.min(seen.firstSent, call);
          seen.lastSent = Math.max(seen.lastSent, call);
        }, onRefused);
        if (call % 1000 === 0) await new Promise(setImmediate);
      }
      throttler.resume();
      await throttler.idle();
      return seen;
    },

    async storeHugeBody(origin, kind) {
      const throttler = storing();
      const url = `${origin}/notes`;
      const calls = [post(url, '"before"'), hugePosts[kind](url), post(url, '"after"')];
      const outcomes = await Promise.all(calls.map((call) => outcomeOf(throttler.fetch(...call))));
      await throttler.idle();
      return { outcomes, left: [...(await throttler.stored()), ...(await throttler.failed())].length };
    },

    async storeEndlessReply(origin) {
      const throttler = storing();
      const handled = new Promise((resolve) => throttler.onResult(({ response }) => resolve(response)));
      const response = await throttler.fetch(...post(`${origin}/notes`, '{}'));
      const copy = await handled;
      globalThis.gc();
      await new Promise((resolve) => setTimeout(resolve, 20));
      let streamed = 0;
      for await (const chunk of response.body) if ((streamed += chunk.length) > 16 * MIB) break;
      return { status: response.status, etag: copy.headers.get('etag'), body: await outcomeOf(handled), streamed };
    },

    readInBulk(origin, adapter, options, ids = range(3)) {
      const batch = sluice[adapter]({ endpoint: `${origin}/$batch`, threshold: 2, ...options });
      const throttler = createThrottler({ user: () => null, rules: { '*': { batch, retry: false } } });
      return Promise.all(ids.map((id) => outcomeOf(throttler.fetch(`${origin}/items/${id}`))));
    },

    writeInBulk(origin, count, bytes) {
      const batch = sluice.arrayBatch({ endpoint: `${origin}/$batch`, itemUrl: `${origin}/notes`, threshold: 2 });
      const throttler = createThrottler({ user: () => null, rules: { '*': { batch, retry: false } } });
      const bodies = range(count).map((id) => JSON.stringify({ id, text: 'x'.repeat(bytes) }));
      return Promise.all(bodies.map((body) => outcomeOf(throttler.fetch(...post(`${origin}/notes`, body)))));
    },

    /** A call to the bulk endpoint whose body is `text` over and over, for ever. */
    async callEndlessly(origin, text) {
      const chunk = Buffer.from(text.repeat(2 ** 16 / text.length));
      const body = new ReadableStream({ pull: (stream) => stream.enqueue(chunk) });
      const response = await sluice.batchHandler(() => new Response())(bulkCall(origin, body));
      return `${response.status} ${await response.text()}`;
    },

    /** A call of one item whose body comes a byte at a time. */
    async callByteByByte(origin, size) {
      const head = Buffer.from(`{"method":"PUT","url":"./a","headers":{},"size":${size}}\n`);
      let sent = 0;
      const pull = (stream) => (sent++ < size ? stream.enqueue(Uint8Array.of(120)) : stream.close());
      const body = new ReadableStream({ start: (stream) => stream.enqueue(head), pull });
      const handle = async (item) => new Response(`${(await item.text()).length} bytes`);
      return (await sluice.batchHandler(handle)(bulkCall(origin, body))).text();
    },

    /** Makes calls of 100 items with replies of over a mebibyte each, and reads none. */
    async leaveRepliesUnread(origin, method, calls) {
      const seen = { ran: 0 };
      const batch = sluice.batchHandler(() => (seen.ran++, new Response(new Uint8Array(1.1 * MIB).fill(1))));
      const body = `{"method":"${method}","url":"./a","headers":{},"size":0}\n`.repeat(100);
      const replies = await Promise.all(range(calls).map(() => batch(bulkCall(origin, body))));
      await new Promise((resolve) => setTimeout(resolve, 300));
      return { ...seen, statuses: replies.map(({ status }) => status) };
    },

    /** Streams two gibibytes through one bulk call, and counts them. */
    async downloadInBulk(origin) {
      const fetch = (...args) => sluice.batchHandler(() => new Response(hugeBlob()))(new Request(...args));
      const { fetch: get } = createThrottler({
        fetch,
        user: () => null,
        rules: { '*': { batch: sluice.restBatch({ endpoint: `${origin}/batch`, threshold: 2 }) } },
      });
      async function sizeOf(id) {
        let size = 0;
        for await (const chunk of (await get(`${origin}/files/${id}`)).body) size += chunk.length;
        return size;
      }
      return Promise.all(range(2).map(sizeOf));
    },

    /** The network is a stub, so that only the library can read the body. */
    batchHugeBody(origin, kind) {
      const batch = sluice.odataBatch({ endpoint: `${origin}/$batch`, threshold: 2 });
      const fetch = async (input) => new Response(new URL(input.url ?? input).pathname);
      const throttler = createThrottler({ fetch, user: () => null, rules: { '*': { batch } } });
      const calls = [post(`${origin}/notes`, '{}'), hugePosts[kind](`${origin}/notes/files`)];
      return Promise.all(calls.map((call) => outcomeOf(throttler.fetch(...call))));
    },
  };
}
