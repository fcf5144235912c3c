// Each call is made through the platform's fetch and through a throttler. `url` is on the page's origin, `far` is the
// same path on another, and `note` records what else must be the same.

const bytes = () => Uint8Array.from({ length: 256 }, (_, index) => index);
const post = (body, init) => ({ method: 'POST', body, ...init });
const streamOf = (text) => new Blob([text]).stream();
const pathOf = (url) => new URL(url).pathname;

function form() {
  const data = new FormData();
  data.append('title', 'Grüße\n"quoted"');
  data.append('photo', new File([bytes()], 'phöto.png', { type: 'image/png' }));
  return data;
}

const frame = () => document.body.appendChild(document.createElement('iframe')).contentWindow;

/** Makes a call, and then changes what it was made with. */
function thenChange(promise, change) {
  change();
  return promise;
}

const inputs = {
  'a string': (fetch, { url }) => fetch(url),
  'a URL': (fetch, { url }) => fetch(new URL(url)),
  'an object with toString': (fetch, { url }) => fetch({ toString: () => url }),
  'a path': (fetch, { url }) => fetch(pathOf(url)),
  'a relative path': (fetch, { url }) => fetch(`.${pathOf(url)}/a/../b`),
  'a URL with no scheme': (fetch, { far }) => fetch(far.replace('http:', '')),
  'a URL in odd spelling': (fetch, { url }) => fetch(` ${url.replace('http', 'HTTP')}/é %7e%2f/?q=a b&é'#part\n`),
  'a query that needs escapes': (fetch, { url }) => fetch(`${url}/?q=a b&to=é@example.com#part`),
  'null for init': (fetch, { url }) => fetch(url, null),
  'a Request': (fetch, { url }) => fetch(new Request(url, { headers: { 'x-a': '1' } })),
  'a Request with every option': (fetch, { far }) =>
    fetch(
      new Request(far, {
        ...post('text', { cache: 'reload', credentials: 'include', redirect: 'error', keepalive: true }),
        referrer: '/from?here',
        referrerPolicy: 'unsafe-url',
      }),
    ),
  'a GET Request with a referrer': (fetch, { far }) =>
    fetch(new Request(far, { referrer: '/from', referrerPolicy: 'unsafe-url' }), { throttle: { priority: 1 } }),
  'a Request whose referrer an init resets': (fetch, { url }) =>
    fetch(new Request(url, { referrer: '/from' }), { headers: { 'x-a': '1' } }),
  'a Request with a form': (fetch, { url, note }) => {
    const request = new Request(url, post(form()));
    return thenChange(fetch(request), () => note(request.bodyUsed));
  },
  'a Request with no body': (fetch, { url }) => fetch(new Request(url, { method: 'POST' })),
  'a Request under an init': (fetch, { url }) =>
    fetch(new Request(url, post('kept', { headers: { 'x-a': '1' } })), { method: 'PUT', headers: { 'x-b': '2' } }),
  'a Request whose body an init replaces': (fetch, { url, note }) => {
    const request = new Request(url, post('old'));
    return thenChange(fetch(request, post('new')), () => note(request.bodyUsed));
  },
  'a Request under an init of undefined members': (fetch, { url }) =>
    fetch(new Request(url, post('kept', { headers: { 'x-a': '1' } })), {
      method: undefined,
      headers: undefined,
      body: null,
    }),
  'a Request from an iframe': (fetch, { url }) => fetch(new (frame().Request)(url, { headers: { 'x-a': '1' } })),
  'a Request with a body from an iframe': (fetch, { url }) => fetch(new (frame().Request)(url, post(bytes()))),
  'an init from an iframe': (fetch, { url }) => {
    const { Object, Headers, Blob, AbortController } = frame();
    const init = post(new Blob(['framed']), { headers: new Headers({ 'x-a': '1' }) });
    return fetch(url, Object.assign(new Object(), init, { signal: new AbortController().signal }));
  },
  'a Request as the init': (fetch, { url }) =>
    fetch(url, new Request('/other', { method: 'DELETE', headers: { 'x-a': '1' } })),
  'inherited members': (fetch, { url }) =>
    fetch(url, Object.create(post('inherited', { headers: { 'x-a': '1' }, cache: 'no-cache' }))),
  'an init with no prototype': (fetch, { url }) => fetch(url, Object.assign(Object.create(null), post('bare'))),
  'members that are not enumerable': (fetch, { url }) =>
    fetch(url, Object.defineProperties({}, { method: { value: 'PUT' }, body: { get: () => 'hidden' } })),
  'getters, each read once': (fetch, { url, note }) => {
    const reads = [];
    class Init {
      get method() {
        return (reads.push('method'), 'PUT');
      }
      get body() {
        return (reads.push('body'), 'got');
      }
      get headers() {
        return (reads.push('headers'), { 'x-a': '1' });
      }
    }
    return thenChange(fetch(url, new Init()), () => note(reads.sort()));
  },
  'a frozen init': (fetch, { url }) => fetch(url, Object.freeze(post('cold', { headers: Object.freeze({ a: '1' }) }))),
  'unknown members': (fetch, { url }) => fetch(url, { next: { revalidate: 1 }, window: null }),
};

const methods = Object.fromEntries(
  ['HEAD', 'OPTIONS', 'DELETE', 'PUT', 'PATCH', 'get', 'post', 'Delete', 'REPORT'].map((method) => [
    `the method ${method}`,
    (fetch, { url }) => fetch(url, { method }),
  ]),
);

const bodies = Object.fromEntries(
  Object.entries({
    text: () => 'Grüße 🙂 \ud800\r\n',
    'empty text': () => '',
    'a number': () => 0,
    'a plain object': () => ({ a: 1 }),
    'a typed Blob': () => new Blob([bytes()], { type: 'image/png' }),
    'an untyped Blob': () => new Blob([bytes()]),
    'an empty Blob': () => new Blob([], { type: 'text/csv' }),
    'a File': () => new File(['a,b'], 'a.csv', { type: 'text/csv' }),
    'an ArrayBuffer': () => bytes().buffer,
    'part of a buffer': () => bytes().subarray(7, 99),
    'a DataView': () => new DataView(bytes().buffer, 3, 20),
    'a megabyte': () => new Uint8Array(2 ** 20).map((_, index) => index % 251),
    URLSearchParams: () => new URLSearchParams({ q: 'a b&é' }),
    FormData: form,
    'empty FormData': () => new FormData(),
  }).map(([name, make]) => [`${name} as the body`, (fetch, { url }) => fetch(url, post(make()))]),
);

const headerLists = Object.fromEntries(
  Object.entries({
    'a record': () => ({ 'X-Mixed-Case': ' padded ', 'x-empty': '', 'x-number': 1, 'x-latin': 'é' }),
    'pairs with repeats': () => [
      ['x-a', '1'],
      ['X-A', '2'],
    ],
    Headers: () => new Headers({ accept: 'application/json', 'content-type': 'application/json' }),
    'a Map': () => new Map([['x-a', '1']]),
    'an iterator': () => [['x-a', '1']].values(),
    'forbidden names': () => ({ host: 'other', dnt: '1', 'content-length': '1', 'sec-x': '1' }),
  }).flatMap(([name, make]) => [
    [`${name} as headers of text`, (fetch, { url }) => fetch(url, post('text', { headers: make() }))],
    [`${name} as headers of bytes`, (fetch, { url }) => fetch(url, post(bytes(), { headers: make() }))],
  ]),
);

const emptyDigest = 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=';

const options = {
  ...Object.fromEntries(
    [
      { credentials: 'include' },
      { credentials: 'omit' },
      { cache: 'no-store' },
      { cache: 'no-cache' },
      { referrer: '' },
      { referrer: '/from?here', referrerPolicy: 'unsafe-url' },
      { referrerPolicy: 'no-referrer' },
      { priority: 'high' },
      { priority: 'low' },
      { mode: 'cors' },
      { keepalive: true, ...post('bye') },
    ].map((init) => [JSON.stringify(init), (fetch, { far }) => fetch(far, init)]),
  ),
  'keepalive with a Blob': (fetch, { url }) => fetch(url, post(new Blob(['bye']), { keepalive: true })),
  'cookies on its own origin': (fetch, { url }) => fetch(url, { credentials: 'same-origin', mode: 'same-origin' }),
  'a matching integrity': (fetch, { url }) => fetch(`${url}?empty`, { integrity: emptyDigest }),
  'a signal that never aborts': (fetch, { url }) => fetch(url, { signal: new AbortController().signal }),
  'a signal that null detaches': (fetch, { url }) =>
    fetch(new Request(url, { signal: AbortSignal.abort() }), { signal: null }),
};

const changes = {
  'an init changed afterwards': (fetch, { url }) => {
    const init = post('before', { headers: { 'x-a': 'before' } });
    return thenChange(fetch(url, init), () => {
      init.headers['x-a'] = 'after';
      Object.assign(init, { method: 'PUT', body: 'after', cache: 'reload' });
    });
  },
  'Headers changed afterwards': (fetch, { url }) => {
    const headers = new Headers({ 'x-a': 'before' });
    return thenChange(fetch(url, { headers }), () => headers.set('x-a', 'after'));
  },
  'a Request changed afterwards': (fetch, { url }) => {
    const request = new Request(url);
    return thenChange(fetch(request), () => request.headers.set('x-a', 'after'));
  },
  'a URL changed afterwards': (fetch, { url }) => {
    const input = new URL(url);
    return thenChange(fetch(input), () => (input.search = 'after'));
  },
  'a buffer changed afterwards': (fetch, { url }) => {
    const body = bytes();
    return thenChange(fetch(url, post(body)), () => body.fill(0));
  },
  'a buffer transferred afterwards': (fetch, { url }) => {
    const { buffer } = bytes();
    return thenChange(fetch(url, post(buffer)), () => buffer.transfer());
  },
  'a form changed afterwards': (fetch, { url }) => {
    const body = form();
    return thenChange(fetch(url, post(body)), () => body.set('title', 'after'));
  },
  'URLSearchParams changed afterwards': (fetch, { url }) => {
    const body = new URLSearchParams('a=before');
    return thenChange(fetch(url, post(body)), () => body.set('a', 'after'));
  },
  'the base URL changed afterwards': (fetch, { url }) => {
    const base = document.head.appendChild(Object.assign(document.createElement('base'), { href: `${url}/` }));
    return thenChange(fetch('child'), () => base.remove());
  },
};

const replies = {
  ...Object.fromEntries(
    [204, 400, 404, 409].map((status) => [`a ${status}`, (fetch, { far }) => fetch(`${far}?status=${status}`)]),
  ),
  'a 500 to a POST': (fetch, { url }) => fetch(`${url}?status=500`, post('once')),
  'a 302': (fetch, { url }) => fetch(`${url}?status=302`),
  'a 303 to a POST': (fetch, { url }) => fetch(`${url}?status=303`, post('dropped')),
  'a 307 to a form': (fetch, { far }) => fetch(`${far}?status=307`, post(form())),
  'a 308 to a Request': (fetch, { url }) => fetch(new Request(`${url}?status=308`, post(bytes()))),
  'a redirect left alone': (fetch, { url }) => fetch(`${url}?status=302`, { redirect: 'manual' }),
};

/** The page cannot read these replies, so it cannot know to try again. */
export const opaque = {
  'no-cors': (fetch, { far }) => fetch(far, { mode: 'no-cors', headers: { 'x-dropped': '1' } }),
  'no-cors with text': (fetch, { far }) => fetch(far, post('beacon', { mode: 'no-cors' })),
  'no-cors with a form': (fetch, { far }) => fetch(new Request(far, post(form(), { mode: 'no-cors' }))),
};

/** Scripts cannot read a `Request`'s priority, so it lasts only as long as the `Request` itself is sent. */
export const unreadable = {
  'a GET Request with a priority': (fetch, { url }) => fetch(new Request(url, { priority: 'low' })),
  'a POST Request with a priority': (fetch, { url }) => fetch(new Request(url, post('a', { priority: 'low' }))),
};

/** These reach a server, once or with a redirect. */
export const sent = { ...inputs, ...methods, ...bodies, ...headerLists, ...options, ...changes, ...replies };

/** These end in a network error, which is retried only where that is safe. */
export const broken = {
  'a redirect that is refused': (fetch, { url }) => fetch(`${url}?status=302`, post('a', { redirect: 'error' })),
  'a wrong integrity': (fetch, { url }) => fetch(url, post('a', { integrity: emptyDigest })),
  'a reply without CORS headers': (fetch, { far }) => fetch(`${far}?private`, post('a')),
  'same-origin mode on another origin': (fetch, { far }) => fetch(far, post('a', { mode: 'same-origin' })),
  // Node's parser refuses it, which shows that it went as it was written.
  'the method patch': (fetch, { url }) => fetch(url, { method: 'patch' }),
};

/** Chromium sends these over HTTP/2 only, and Firefox sends the stream's name. */
export const streams = {
  'a stream': (fetch, { far }) => fetch(far, post(streamOf('flowing'), { duplex: 'half' })),
  'a stream in a Request': (fetch, { far }) => fetch(new Request(far, post(streamOf('flowing'), { duplex: 'half' }))),
  'a stream with no duplex': (fetch, { far }) => fetch(far, post(streamOf('flowing'))),
  'a Request with a body as the init': (fetch, { far }) => fetch(far, new Request('/other', post('text'))),
};

/** No server hears of these. */
export const local = {
  'a data: URL': (fetch) => fetch('data:text/plain;base64,aGk=', { throttle: { priority: 1 } }),
  'a blob: URL that is revoked at once': async (fetch) => {
    const url = URL.createObjectURL(new Blob(['held']));
    const response = await thenChange(fetch(url), () => URL.revokeObjectURL(url));
    return new Response(response.body, response);
  },
  'an unknown scheme': (fetch) => fetch('httpx://127.0.0.1/'),
  'a broken URL': (fetch) => fetch('http://'),
  'a port out of range': (fetch) => fetch('http://127.0.0.1:99999/'),
  'a password in the URL': (fetch, { url }) => fetch(url.replace('//', '//name:word@')),
  'a symbol for the URL': (fetch) => fetch(Symbol('url')),
  'an input with no toString': (fetch) => fetch(Object.create(null)),
  'a string for init': (fetch, { url }) => fetch(url, 'POST'),
  'a getter that throws': (fetch, { url }) =>
    fetch(url, {
      get headers() {
        throw new RangeError('Not now');
      },
    }),
  ...Object.fromEntries(
    [
      { body: 'on a GET' },
      { method: 'head', body: '' },
      { method: 'TRACE' },
      { method: 'NOT VALID' },
      { method: '' },
      { headers: { 'bad name': '1' } },
      { headers: { 'x-a': 'two\nlines' } },
      { headers: { 'x-a': '🙂' } },
      { headers: [['lonely']] },
      { headers: null },
      { mode: 'navigate' },
      { mode: 'no-cors', method: 'PUT' },
      { cache: 'only-if-cached' },
      { credentials: 'all' },
      { priority: 5 },
      { signal: {} },
      { referrer: 'http://' },
    ].map((init) => [JSON.stringify(init), (fetch, { url }) => fetch(url, init)]),
  ),
  'a body that was read': async (fetch, { url }) => {
    const request = new Request(url, post('read'));
    await request.text();
    return fetch(request);
  },
  'an aborted signal': (fetch, { url }) => fetch(url, { signal: AbortSignal.abort() }),
  'an aborted signal with a reason': (fetch, { url }) => fetch(url, post('a', { signal: AbortSignal.abort('Why') })),
  'an aborted signal on a Request': (fetch, { url }) => fetch(new Request(url, { signal: AbortSignal.abort('Why') })),
  'an inherited aborted signal': (fetch, { url }) => fetch(url, Object.create({ signal: AbortSignal.abort('Why') })),
  'an aborted signal with a bad method': (fetch, { url }) =>
    fetch(url, { method: 'TRACE', signal: AbortSignal.abort('Why') }),
};
