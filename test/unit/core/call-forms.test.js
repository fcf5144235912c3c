// @vitest-environment node
// Whatever the app passes, the fetch beneath gets what it would have got with no throttler in between.
import 'fake-indexeddb/auto';
import fc from 'fast-check';
import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { expect, test } from 'vitest';

const url = 'https://api.example.com/things/1';

function formOf(bytes, text) {
  const form = new FormData();
  form.append('text', text);
  form.append('file', new File([bytes], 'a.bin', { type: 'image/png' }));
  return form;
}

const BODIES = {
  none: () => undefined,
  string: (_bytes, text) => text,
  URLSearchParams: (_bytes, text) => new URLSearchParams({ text }),
  ArrayBuffer: (bytes) => bytes.slice().buffer,
  view: (bytes) => Uint8Array.of(9, ...bytes, 9).subarray(1, -1),
  Blob: (bytes) => new Blob([bytes]),
  File: (bytes) => new File([bytes], 'a.bin', { type: 'text/plain' }),
  FormData: formOf,
};

const HEADERS = {
  none: () => undefined,
  object: (pairs) => Object.fromEntries(pairs),
  Headers: (pairs) => new Headers(pairs),
};

const defined = (init) => Object.fromEntries(Object.entries(init).filter(([, value]) => value !== undefined));

const INPUTS = {
  string: (init) => [url, init],
  URL: (init) => [new URL(url), init],
  Request: (init) => [new Request(url, init)],
  'Request and init': ({ method, ...init }) => [new Request(url, { method, headers: { 'x-first': '1' } }), init],
  'Request with a body, and init': ({ method, body, ...init }) => [
    new Request(url, { method, body }),
    { ...init, integrity: '' },
  ],
};

const keyOf = (table) => fc.constantFrom(...Object.keys(table));
const optional = (...values) => fc.constantFrom(undefined, ...values);

/** Each value makes the same arguments anew whenever it is called. */
const calls = fc
  .record({
    input: keyOf(INPUTS),
    body: keyOf(BODIES),
    headers: keyOf(HEADERS),
    bytes: fc.uint8Array({ minLength: 1, maxLength: 20 }),
    text: fc.string({ unit: 'grapheme', minLength: 1, maxLength: 5 }).map((text) => `\uFEFF${text}`),
    pairs: fc.subarray([
      ['X-App-ID', '7'],
      ['accept', 'text/csv'],
      ['Content-Type', 'application/json'],
    ]),
    options: fc.record({
      credentials: optional('include', 'omit'),
      cache: optional('no-store'),
      redirect: optional('manual'),
      referrerPolicy: optional('no-referrer'),
      keepalive: optional(true),
    }),
  })
  .filter(({ body, pairs }) => body !== 'FormData' || !pairs.some(([name]) => name === 'Content-Type'))
  .filter(({ input, body, headers }) => !(body === 'FormData' && input.includes('a body') && headers !== 'none'));

const argumentsOf = ({ input, body, headers, bytes, text, pairs, options }) =>
  INPUTS[input](
    defined({ method: 'PUT', body: BODIES[body](bytes, text), headers: HEADERS[headers](pairs), ...options }),
  );

const kindOf = (value) => Object.prototype.toString.call(value);

/** The form of a call, and what a server would get of it. A form's boundary and closing line break may differ. */
async function describe(input, init) {
  const { headers, body, signal: _ours, ...members } = init ?? {};
  const form = {
    isRequest: input instanceof Request,
    hasInit: !!init,
    headers: headers instanceof Headers ? 'Headers' : { ...headers },
    body: kindOf(body),
    members,
  };
  const request = new Request(input, init);
  const { method, credentials, cache, redirect, referrerPolicy, keepalive } = request;
  const boundary = /boundary=(.+)/.exec(request.headers.get('content-type'))?.[1];
  const hide = (text) => (boundary ? text.replaceAll(boundary, '').trimEnd() : text);
  const wire = {
    members: [request.url, method, credentials, cache, redirect, referrerPolicy, keepalive],
    headers: hide(JSON.stringify([...request.headers])),
    bytes: hide(Buffer.from(await request.arrayBuffer()).toString('latin1')),
  };
  return { form, wire };
}

/** Changes all that can be changed in place, as the app may after its call and a wrapper may during its own. */
function spoil(input, { headers, body } = {}) {
  for (const each of [input.headers, headers, body]) each?.append?.('spoiled', '1');
  if (headers && !headers.append) headers.spoiled = '1';
  if (body?.byteLength) (body.fill ? body : new Uint8Array(body)).fill(1);
}

test('the first attempt and a retry have the form and the bytes of the app’s call', () =>
  fc.assert(
    fc.asyncProperty(calls, async (call) => {
      const seen = [];
      async function fetch(input, init) {
        seen.push(await describe(input, init));
        spoil(input, init);
        return new Response(null, { status: seen.length === 1 ? 500 : 200 });
      }
      const given = argumentsOf(call);
      const reply = createThrottler({ fetch, rules: { '*': { retry: { minDelay: 1, maxDelay: 1 } } } }).fetch(...given);
      spoil(...given);
      await reply;
      const expected = await describe(...argumentsOf(call));
      expect(seen).toEqual([expected, expected]);
    }),
    { seed: 1, numRuns: 300 },
  ));

let databases = 0;

test('after a reload a stored write has the same bytes, as a string or a File', () =>
  fc.assert(
    fc.asyncProperty(calls, async (call) => {
      const name = `forms-${++databases}`;
      const open = (fetch) =>
        createThrottler({
          fetch,
          storage: indexedDbStorage({ name }),
          user: () => null,
          rules: { '*': { persist: true } },
        });
      const before = open();
      before.pause();
      await before.enqueue(...argumentsOf(call)).persisted;
      await before.close();

      let after;
      const { form, wire } = await new Promise((resolve) => {
        after = open(async (input, init) => (resolve(await describe(input, init)), new Response()));
      });
      await after.close();
      expect(wire).toEqual((await describe(...argumentsOf(call))).wire);
      expect(form.body).toMatch(call.body === 'none' ? /Undefined/ : /String|File/);
      expect(form.headers).not.toBe('Headers');
    }),
    { seed: 2, numRuns: 60 },
  ));
