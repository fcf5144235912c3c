// @vitest-environment node
import ky from 'ky';
import { describe, expect, test, vi } from 'vitest';
import { holdDatabase, whenWritten } from './platform.js';
import {
  advance,
  API,
  bodiesOf,
  crash,
  fateOf,
  finish,
  never,
  openTab,
  reasonsOf,
  retryFirst,
  server,
  sleep,
  useWorld,
} from './world.js';

useWorld();

/** Calls as a client with a timeout does. */
function sendWithin(time, tab, target, body, throttle, init) {
  const client = new AbortController();
  setTimeout(() => client.abort(new DOMException('Too slow', 'TimeoutError')), time);
  return tab.send(target, body, throttle, { ...init, signal: client.signal });
}

describe('each call is one write', () => {
  test('a POST that timed out after it arrived, a DELETE and the same POST have three effects', async () => {
    const tab = openTab();
    server.respond = () => sleep(1000);
    expect(await finish(fateOf(sendWithin(500, tab, 'POST /cart/items', 'milk')))).toBe('TimeoutError');
    await advance(1000);
    await finish(tab.send('DELETE /cart/items/milk'));
    await finish(tab.send('POST /cart/items', 'milk'));
    expect(server.effects.map(({ method }) => method)).toEqual(['POST', 'DELETE', 'POST']);
  });

  test('the same body for another tenant gets its own call and reply', async () => {
    const tab = openTab();
    const callAs = (tenant, time) =>
      sendWithin(time, tab, 'POST /reports', 'a', {}, { headers: { 'x-tenant': tenant } });
    server.respond = ({ headers }) => sleep(1000).then(() => new Response(headers['x-tenant']));
    await finish(fateOf(callAs('first', 500)));
    expect(await (await finish(callAs('second', 5000))).text()).toBe('second');
  });
});

describe('a signal', () => {
  test.each([
    ['text', 'photo'],
    ['a blob', new Blob(['photo'])],
  ])('that aborts before %s is on disk leaves nothing', async (_kind, body) => {
    const tab = openTab();
    const client = new AbortController();
    const fate = fateOf(tab.send('POST /photos', body, {}, { signal: client.signal }));
    client.abort();
    expect(await finish(fate)).toBe('AbortError');
    await crash();
    const next = openTab();
    await finish(next.idle());
    expect(server.calls).toEqual([]);
    expect(await reasonsOf(next)).toEqual([]);
  });

  test('stops a write that has not left, even if the page dies as its caller hears of it', async () => {
    const tab = openTab();
    tab.pause();
    await finish(sendWithin(500, tab, 'POST /orders', 'one book').catch(tab.freeze));
    await crash();
    const next = openTab();
    await finish(next.send('POST /orders', 'one book'));
    await finish(next.idle());
    expect(server.bodies).toEqual(['one book']);
    expect(await reasonsOf(next)).toEqual(['aborted']);
  });

  test('cuts an attempt off, and retry keeps its key', async () => {
    const fetch = vi.fn(server.fetch);
    const tab = openTab({}, { fetch });
    server.respond = never;
    await finish(fateOf(sendWithin(500, tab, 'POST /orders', 'a')));
    expect(fetch.mock.calls[0][1].signal.aborted).toBe(true);
    server.respond = () => {};
    await retryFirst(tab);
    await advance();
    expect(server.calls.map(({ key }) => key)).toEqual([expect.any(String), server.calls[0].key]);
  });

  test('still stops a body that is too long to wait for, as in fetch', async () => {
    const start = (stream) => stream.enqueue(new Uint8Array(9 * 2 ** 20));
    server.respond = () => new Response(new ReadableStream({ start }));
    const response = await finish(sendWithin(500, openTab({ acceptAfter: 400 }), 'POST /orders', 'a'));
    expect(await finish(fateOf(response.text()), 1000)).toBe('TimeoutError');
  });

  test('that aborts while its reply arrives leaves the write in failed(), as one that may have run', async () => {
    const tab = openTab();
    server.respond = () => new Response(new ReadableStream());
    expect(await finish(fateOf(sendWithin(500, tab, 'POST /orders', 'a')))).toBe('TimeoutError');
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'aborted', mayHaveRun: true }]);
  });

  test('stops a write that another tab has adopted', async () => {
    const [tab, adopter] = [openTab(), openTab()];
    for (const each of [tab, adopter]) each.pause();
    const fate = fateOf(sendWithin(3000, tab, 'POST /orders', 'a'));
    await advance();
    tab.freeze();
    await advance();
    tab.thaw();
    expect(await finish(fate)).toBe('TimeoutError');
    adopter.resume();
    await advance();
    expect(server.calls).toEqual([]);
    expect(await reasonsOf(adopter)).toEqual(['aborted']);
  });

  test('is heard by its caller only once the tab that has adopted its write has stopped sending it', async () => {
    const fetch = vi.fn(server.fetch);
    const [tab] = [openTab(), openTab({}, { fetch })];
    server.respond = never;
    tab.pause();
    const wasCutOff = sendWithin(3000, tab, 'POST /orders', 'a').catch(() => fetch.mock.calls[0][1].signal.aborted);
    await advance();
    tab.freeze();
    await advance();
    tab.thaw();
    expect(await finish(wasCutOff, 3000)).toBe(true);
  });

  test('is not heard on the word of a tab that was sending its write before the present one', async () => {
    server.respond = never;
    const [tab, former] = [openTab(), openTab()];
    const client = new AbortController();
    const heard = vi.fn();
    tab.pause();
    tab.send('POST /orders', 'a', {}, { signal: client.signal }).catch(heard);
    await advance();
    tab.freeze();
    await advance();
    former.freeze();
    const present = openTab();
    await advance();
    expect(server.calls).toHaveLength(2);
    tab.thaw();
    await advance();
    whenWritten('aborted', present.freeze);
    client.abort();
    await advance();
    former.thaw();
    await advance();
    expect(heard).not.toHaveBeenCalled();
    present.thaw();
    await advance();
    expect(heard).toHaveBeenCalled();
  });

  test('leaves its write in failed() if another tab sent that before its own knew it to be on disk', async () => {
    server.respond = never;
    const [tab, adopter] = [openTab(), openTab()];
    const client = new AbortController();
    await advance();
    whenWritten('one book', () => queueMicrotask(() => (client.abort(), tab.freeze())));
    const fate = fateOf(tab.send('POST /orders', 'one book', {}, { signal: client.signal }));
    await advance();
    expect(server.calls).toHaveLength(1);
    tab.thaw();
    expect(await finish(fate)).toBe('AbortError');
    expect(await reasonsOf(adopter)).toEqual(['aborted']);
  });

  test('is heard by its caller within seconds although another tab holds the database up', async () => {
    const tab = openTab();
    await advance();
    const letGo = await finish(holdDatabase());
    expect(await finish(fateOf(sendWithin(500, tab, 'POST /orders', 'a')), 6000)).toBe('TimeoutError');
    letGo();
    await finish(tab.idle());
    expect(server.calls).toEqual([]);
    expect(tab.status().stored).toBe(0);
  });

  test('fails the steps that wait behind its own', async () => {
    const tab = openTab({ sequence: 'checkout' });
    tab.pause();
    const fates = [sendWithin(500, tab, 'POST /orders', 'a'), tab.send('POST /payments', 'b')].map(fateOf);
    expect(await finish(Promise.all(fates))).toEqual(['TimeoutError', 'DependencyError']);
  });

  test('blocks no step that is called later', async () => {
    const tab = openTab({ sequence: 'checkout' });
    tab.pause();
    await finish(fateOf(sendWithin(500, tab, 'POST /orders', 'a')));
    tab.resume();
    expect(await finish(fateOf(tab.send('POST /orders', 'b')))).toBe(200);
  });
});

describe('offline, under the defaults of ky', () => {
  const items = ['milk', 'eggs', 'milk', 'bread', 'milk'];

  async function shop(rule) {
    const tab = openTab(rule);
    server.isDown = true;
    const fates = [];
    for (const body of items) fates.push(await finish(fateOf(ky.post(`${API}/items`, { body, fetch: tab.fetch }))));
    await advance();
    server.isDown = false;
    await finish(tab.idle());
    return { tab, fates };
  }

  test('five calls that time out are five entries in failed()', async () => {
    const { tab, fates } = await shop();
    expect(fates).toEqual(items.map(() => 'TimeoutError'));
    expect(await bodiesOf(tab.failed())).toEqual(items);
    expect(await reasonsOf(tab)).toEqual(items.map(() => 'aborted'));
    expect(server.calls).toEqual([]);
  });

  test('with acceptAfter they are accepted, and delivered in order', async () => {
    const { fates } = await shop({ acceptAfter: 3000 });
    expect(fates).toEqual(items.map(() => 202));
    expect(server.applied).toEqual(items);
  });
});

describe('acceptAfter', () => {
  test('answers with the id of the stored request, whose signal then no longer matters', async () => {
    const tab = openTab();
    const heard = vi.fn();
    tab.onResult(heard);
    server.respond = () => sleep(5000);
    const response = await finish(sendWithin(2000, tab, 'POST /notes', 'a', { acceptAfter: 1000 }));
    const [{ id }] = await finish(tab.stored());
    expect(response.status).toBe(202);
    expect(response.headers.get('sluice-stored')).toBe(id);
    expect(await response.json()).toEqual({ stored: id });
    await finish(tab.idle());
    expect(server.calls).toHaveLength(1);
    expect(heard.mock.calls).toMatchObject([[{ id, response: { status: 200 } }]]);
  });

  test('leaves a reply that comes in time alone', async () => {
    expect(await finish(fateOf(openTab().send('POST /notes', 'a', { acceptAfter: 1000 })))).toBe(200);
  });

  test('puts a later refusal in failed(), since no caller hears it', async () => {
    const tab = openTab({ acceptAfter: 0 });
    server.respond = () => 422;
    expect(await finish(fateOf(tab.send('POST /notes', 'a')))).toBe(202);
    await finish(tab.idle());
    expect(await reasonsOf(tab)).toEqual(['rejected']);
  });

  test('accepts nothing that is not on disk', async () => {
    vi.stubGlobal('indexedDB', undefined);
    server.respond = () => sleep(5000);
    expect(await finish(fateOf(openTab({ acceptAfter: 0 }).send('POST /notes', 'a')))).toBe(200);
  });
});
