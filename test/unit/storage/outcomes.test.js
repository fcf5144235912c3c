// @vitest-environment node
import { describe, expect, test, vi } from 'vitest';
import { readDatabase, textOf } from './platform.js';
import {
  advance,
  API,
  bodiesOf,
  crash,
  DAY,
  fateOf,
  finish,
  leaveBehind,
  never,
  openTab,
  range,
  reasonsOf,
  server,
  skip,
  sleep,
  useWorld,
} from './world.js';

useWorld();

describe('onResult', () => {
  test('the caller and the handler each read the reply, and the next write waits for the handler', async () => {
    const tab = openTab();
    const heard = [];
    tab.onResult(async ({ id, request, meta, response }) => {
      heard.push({ id, meta, sent: await request.text(), reply: await response.json() });
      await sleep(5000);
    });
    const ticket = tab.queue('POST /notes', 'a', { meta: 7 });
    tab.queue('POST /notes', 'b');
    expect(await (await finish(ticket.result, 1000)).json()).toEqual({ echo: 'a' });
    await advance(4000);
    expect(heard).toEqual([{ id: ticket.id, meta: 7, sent: 'a', reply: { echo: 'a' } }]);
    expect(server.bodies).toEqual(['a']);
    await finish(tab.idle());
    expect([server.bodies, heard.length]).toEqual([['a', 'b'], 2]);
  });

  test('a reply that no caller got is kept for a later handler, and holds nothing up', async () => {
    await leaveBehind([
      ['POST /notes', 'a'],
      ['POST /notes', 'b'],
    ]);
    await finish(openTab().idle());
    await crash();
    const tab = openTab();
    await advance();
    const heard = [];
    tab.onResult(async ({ response }) => void heard.push((await response.json()).echo));
    await advance();
    expect([heard, server.bodies]).toEqual([
      ['a', 'b'],
      ['a', 'b'],
    ]);
    expect(textOf(await finish(readDatabase()))).not.toContain('echo');
  });

  test('a kept reply is heard before the writes behind it go, if the handler is there from the start', async () => {
    await leaveBehind([
      ['POST /notes', 'a'],
      ['POST /notes', 'b'],
    ]);
    server.respond = ({ body }) => (body === 'b' ? 500 : 200);
    openTab();
    await advance(200);
    await crash();
    server.calls.length = 0;
    openTab().onResult(never);
    await advance(5000);
    expect(server.calls).toEqual([]);
  });

  test.each([0, 500])(
    'kept replies are heard one by one, in order, by a handler that comes after %i ms',
    async (wait) => {
      await leaveBehind(['a', 'b', 'c'].map((body) => ['PUT /notes/1', body]));
      await finish(openTab().idle());
      await crash();
      const tab = openTab();
      if (wait) await advance(wait);
      const applied = [];
      tab.onResult(async ({ response }) => {
        const { echo } = await response.json();
        await sleep(echo === 'a' ? 1000 : 0);
        applied.push(echo);
      });
      await advance(2000);
      expect(applied).toEqual(['a', 'b', 'c']);
    },
  );

  test('kept replies that wait for their turn at close() are heard by the next page', async () => {
    await leaveBehind(['a', 'b'].map((body) => ['PUT /notes/1', body]));
    await finish(openTab().idle());
    await crash();
    const tab = openTab();
    await advance();
    const heard = [];
    const listen = async ({ response }) => void heard.push((await response.json()).echo);
    tab.onResult((result) => listen(result).then(() => sleep(1000)));
    await advance();
    await finish(tab.close());
    await advance(2000);
    expect(heard).toEqual(['a']);
    openTab().onResult(listen);
    await advance();
    expect(heard.at(-1)).toBe('b');
  });

  test('a handler that is removed while it fails holds nothing up, and its reply is kept for the next', async () => {
    const tab = openTab();
    const handler = vi.fn().mockRejectedValue(new Error('broken'));
    const remove = tab.onResult(handler);
    for (const body of ['a', 'b']) tab.queue('POST /notes', body);
    await advance();
    expect(server.bodies).toEqual(['a']);
    remove();
    await finish(tab.idle(), 5000);
    expect([server.bodies, handler.mock.calls.length]).toEqual([['a', 'b'], 1]);
    const heard = [];
    tab.onResult(async ({ response }) => void heard.push((await response.json()).echo));
    await advance();
    expect(heard).toEqual(['a']);
  });

  test.each([204, 205, 304])('a handler hears a %i, which has no body', async (status) => {
    server.respond = () => new Response(null, { status, headers: { etag: '"2"' } });
    const tab = openTab();
    const heard = [];
    tab.onResult(({ response }) => void heard.push([response.status, response.headers.get('etag'), response.body]));
    tab.queue('PUT /notes/1', 'a');
    await finish(tab.idle());
    expect(heard).toEqual([[status, '"2"', null]]);
  });

  test('a kept reply goes after seven days', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    await finish(openTab().idle());
    expect(textOf(await finish(readDatabase()))).toContain('echo');
    await skip(8 * DAY);
    expect(textOf(await finish(readDatabase()))).not.toContain('echo');
  });

  test('a crash in the handler repeats the handler and not the request', async () => {
    const first = openTab();
    first.onResult(never);
    await finish(first.send('POST /notes', 'a'));
    await crash();
    const handler = vi.fn();
    openTab().onResult(handler);
    await advance();
    expect([handler.mock.calls.length, server.calls.length]).toEqual([1, 1]);
  });

  test('a handler that throws is reported and called again', async () => {
    const tab = openTab();
    const handler = vi.fn().mockRejectedValueOnce(new Error('cache is busy'));
    tab.onResult(handler);
    tab.queue('POST /notes', 'a');
    await finish(tab.idle());
    expect(handler).toHaveBeenCalledTimes(2);
    expect(tab.errors).toMatchObject([{ message: 'cache is busy' }]);
  });

  test('a handler that awaits a write behind its own is not called again, and that write goes once', async () => {
    const tab = openTab();
    tab.onResult(({ meta }) => meta === 'create' && tab.send('POST /notes/1/tags', 'follow-up'));
    tab.queue('POST /notes', 'a', { meta: 'create' });
    await finish(tab.idle());
    expect([server.bodies, tab.errors]).toMatchObject([['a', 'follow-up'], [{ name: 'AttemptTimeoutError' }]]);
  });

  test('with handlers in three tabs a reply is heard once', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    const handler = vi.fn();
    range(3).forEach(() => openTab().onResult(handler));
    await advance(2000);
    expect(handler).toHaveBeenCalledOnce();
  });

  test('a handler and prepare turn a temporary id into the real one', async () => {
    const ids = new Map();
    const prepare = ({ url }) => ({ url: url.replace(/temp-\d+/, (id) => ids.get(id) ?? id) });
    await leaveBehind(
      [
        ['POST /notes', 'a', { meta: 'temp-1' }],
        ['PATCH /notes/temp-1', 'b'],
      ],
      { rule: { prepare } },
    );
    server.respond = () => Response.json({ id: '42' });
    const tab = openTab({ prepare });
    tab.onResult(async ({ meta, response }) => void ids.set(meta, (await response.json()).id));
    await finish(tab.idle());
    expect(server.calls.map(({ path }) => path)).toEqual(['/notes', '/notes/42']);
  });

  test('a reply too long to store reaches its caller whole, and the handler without its body', async () => {
    const length = 9 * 2 ** 20;
    server.respond = () => new Response(new Uint8Array(length));
    const tab = openTab();
    let heard;
    tab.onResult(({ response }) => response.text().catch((error) => (heard = [response.status, error.name])));
    expect((await (await finish(tab.send('POST /exports', 'a'))).arrayBuffer()).byteLength).toBe(length);
    await finish(tab.idle());
    expect(heard).toEqual([200, 'StorageError']);
  });

  test('an endless reply that no caller waits for is cancelled', async () => {
    const cancel = vi.fn();
    const pull = (stream) => stream.enqueue(new Uint8Array(2 ** 20));
    server.respond = () => new Response(new ReadableStream({ pull, cancel }));
    const tab = openTab();
    const caller = new AbortController();
    tab.fetch(`${API}/exports`, { method: 'POST', signal: caller.signal }).catch(() => {});
    caller.abort();
    await finish(tab.idle());
    expect(cancel).toHaveBeenCalledOnce();
  });
});

describe('failed()', () => {
  test('a write that always gets 500 delays only its successors, and ends there', async () => {
    server.respond = ({ body }) => (body === 'bad' ? 500 : 200);
    const tab = openTab();
    const fates = [
      ['PUT /notes/1', 'bad'],
      ['POST /notes/1/tags', 'behind'],
      ['PUT /notes/2', 'beside'],
    ].map((write) => fateOf(tab.send(...write)));
    await advance();
    expect(server.effects).toMatchObject([{ body: 'beside' }]);
    expect(await finish(Promise.all(fates))).toEqual([500, 200, 200]);
    expect(server.bodies.filter((body) => body === 'bad')).toHaveLength(10);
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'out-of-attempts', response: { status: 500 } }]);
  });

  test('a refusal goes there only if no caller hears it', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'unheard');
    await finish(tab.send('POST /notes', 'heard'));
    expect([await bodiesOf(tab.failed()), await reasonsOf(tab)]).toEqual([['unheard'], ['rejected']]);
  });

  test.each([
    ['a new key after a refusal', 422, 2],
    ['the old key when it may have run', 500, 1],
  ])('retry sends it again from any tab, with %s', async (_what, status, keys) => {
    server.respond = () => status;
    const [first, second] = [openTab({ retry: false }), openTab()];
    first.queue('POST /notes', new Blob(['a']));
    await advance();
    server.respond = () => 200;
    const [failed] = await finish(second.failed());
    await finish(Promise.all([failed.retry(), failed.retry()]));
    await advance();
    expect([server.bodies, new Set(server.calls.map(({ key }) => key)).size]).toEqual([['a', 'a'], keys]);
    expect([first, second].map((tab) => tab.status())).toMatchObject(range(2).map(() => ({ stored: 0, failed: 0 })));
  });

  test('discard takes it off the disk', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'regret');
    await advance();
    await finish((await finish(tab.failed()))[0].discard());
    expect(textOf(await finish(readDatabase()))).not.toContain('regret');
  });

  test.each([true, false])('a later write to the same resource supersedes it (stored: %s)', async (persist) => {
    server.respond = ({ body }) => (body === 'new' ? 200 : 422);
    const tab = openTab();
    for (const target of ['PUT /notes/1', 'PUT /notes/1?lang=de', 'POST /notes/1', 'PUT /notes/2'])
      tab.queue(target, 'old', { meta: target });
    await finish(tab.send('PUT /notes/1', 'new', { persist }));
    await advance();
    expect(await reasonsOf(tab)).toEqual(['superseded', 'rejected', 'rejected', 'rejected']);
  });
});

test.each([
  ['abort', (ticket) => ticket.abort()],
  ['resolve', (ticket) => ticket.resolve(new Response())],
  ['reject', (ticket) => ticket.reject(new Error('no'))],
])('a ticket’s %s deletes the stored request, even before it is written', async (_name, end) => {
  const tab = openTab();
  tab.pause();
  const later = tab.queue('POST /notes', 'a');
  end(tab.queue('POST /notes', 'b'));
  end(tab.queue('POST /notes', new Blob(['c'])));
  await advance();
  end(later);
  await finish(tab.idle());
  await crash();
  await finish(openTab().idle());
  expect(server.calls).toEqual([]);
});

describe('a stored sequence', () => {
  const steps = ['a', 'b', 'c'].map((body) => [`POST /${body}`, body, { sequence: 'checkout' }]);
  const failFirst = () => (server.respond = ({ body }) => (body === 'a' ? 422 : 200));

  test('fails behind a failure, also what is called later, and goes on in order when that is retried', async () => {
    failFirst();
    await leaveBehind(steps);
    const tab = openTab();
    await finish(tab.idle());
    expect(await finish(fateOf(tab.send('POST /d', 'd', { sequence: 'checkout' })))).toBe('DependencyError');
    expect(await reasonsOf(tab)).toEqual(['rejected', ...range(3).map(() => 'dependency-failed')]);
    server.respond = () => 200;
    await finish((await finish(tab.failed()))[0].retry());
    await advance();
    expect(server.bodies).toEqual(['a', 'a', 'b', 'c', 'd']);
  });

  test('stays stopped if the page dies just as its caller hears the failure', async () => {
    failFirst();
    const first = openTab();
    const heard = first.send(...steps[0]);
    first.queue(...steps[1]);
    await finish(heard.then(first.freeze));
    await crash();
    const tab = openTab();
    await finish(tab.idle());
    expect([server.bodies, await reasonsOf(tab)]).toEqual([['a'], ['dependency-failed']]);
  });

  test('fails behind a discarded step in every tab, and keeps its order whichever step is retried', async () => {
    const [first, second] = [openTab(), openTab()];
    first.pause();
    await finish(first.queue(...steps[0]).persisted);
    const fates = steps.slice(1).map((step) => fateOf(second.send(...step)));
    await finish((await finish(second.stored()))[0].discard());
    expect(await finish(Promise.all(fates))).toEqual(['DependencyError', 'DependencyError']);
    first.resume();
    await finish((await finish(second.failed()))[1].retry());
    await advance();
    expect(server.bodies).toEqual(['b', 'c']);
  });

  test('is not stopped by the failure of a later step', async () => {
    const tab = openTab();
    tab.pause();
    const first = fateOf(tab.send(...steps[0]));
    expect(await finish(fateOf(tab.send('POST /b', 'b', { sequence: 'checkout', maxWait: 500 })))).toBe(
      'WaitTimeoutError',
    );
    tab.resume();
    expect(await finish(first)).toBe(200);
  });

  test('goes on in a tab that wakes to find that another has delivered its adopted steps', async () => {
    await leaveBehind(steps.slice(0, 2));
    const sleeper = openTab();
    sleeper.pause();
    const fate = fateOf(sleeper.send(...steps[2]));
    await advance();
    sleeper.freeze();
    openTab().pause(`${API}/c`);
    await advance();
    sleeper.thaw();
    await advance();
    expect(await Promise.race([fate, 'waiting'])).toBe('waiting');
    expect(server.bodies).toEqual(['a', 'b']);
  });
});

describe('replacing a stored request', () => {
  test.each([
    ['text', String],
    ['blob', (n) => new Blob([`${n}`])],
  ])('of ten %s saves only the last goes, and every caller settles', async (_kind, bodyOf) => {
    const tab = openTab();
    const fates = range(10).map((n) => fateOf(tab.send('PUT /draft', bodyOf(n), { replace: 'draft' })));
    expect(await finish(Promise.all(fates))).toEqual([...range(9).map(() => 'ReplacedError'), 200]);
    expect([server.bodies, tab.status().failed]).toEqual([['9'], 0]);
  });

  test('works offline, across a reload and across tabs', async () => {
    server.isDown = true;
    openTab().queue('PUT /draft', 'a', { replace: 'draft' });
    await advance();
    await crash();
    const tabs = [openTab(), openTab()];
    for (const [index, tab] of tabs.entries())
      await finish(tab.queue('PUT /draft', `${index}`, { replace: 'draft' }).persisted);
    await advance(2000);
    expect(await bodiesOf(tabs[0].stored())).toEqual(['1']);
    server.isDown = false;
    await advance(2000);
    expect(server.bodies).toEqual(['1']);
  });

  test('a replacement whose page dies while its body is read leaves the older one to go', async () => {
    const tab = openTab();
    tab.pause();
    await finish(tab.queue('PUT /draft', 'a', { replace: 'draft' }).persisted);
    const endless = new Request(`${API}/draft`, { method: 'PUT', body: new ReadableStream(), duplex: 'half' });
    tab.enqueue(endless, { throttle: { replace: 'draft' } });
    await advance();
    await crash();
    await finish(openTab().idle());
    expect(server.bodies).toEqual(['a']);
  });
});
