// @vitest-environment node
import { describe, expect, test } from 'vitest';
import { readDatabase, textOf } from './platform.js';
import { advance, API, bodiesOf, fateOf, finish, openTab, retryFirst, server, useWorld } from './world.js';

useWorld();

const REFUSAL = /holds a password; give the call persist: false, or persist: true/;
const asForm = { 'content-type': 'application/x-www-form-urlencoded' };

function formOf(...fields) {
  const form = new FormData();
  for (const field of fields) form.append(...field);
  return form;
}

const callers = {
  'a URL': (tab, init) => tab.fetch(`${API}/login`, { method: 'POST', ...init }),
  'a Request': (tab, init) => tab.fetch(new Request(`${API}/login`, { method: 'POST', ...init })),
};

describe.each(Object.entries(callers))('a call with %s', (_, call) => {
  test.each([
    ['JSON', '{"name":"ann","password":"SECRET"}'],
    ['deep JSON', '[{"variables":{"input":{ "newPassword" :\r\n "SECRET"}}}]'],
    ['JSON with a BOM', '\ufeff {"PASSPHRASE":"SECRET"}'],
    ['JSON with an escaped name', '{"p\\u0061ss\\u0057ord2":"SECRET"}'],
    ['JSON with a repeated name', '{"password":"SECRET","password":null}'],
    ['a JSON list of them', '{"password":["SECRET"]}'],
    ['JSON as bytes', new TextEncoder().encode('\ufeff{"password":"SECRET"}')],
    ['JSON in a Blob', new Blob(['{"password":"SECRET"}'], { type: 'application/vnd.api+json' })],
    ['URLSearchParams', new URLSearchParams({ name: 'ann', 'user[password]': 'SECRET' })],
    ['JSON in a form field', new URLSearchParams({ data: '{"password":"SECRET"}' })],
    ['form text with no type', 'name=ann&%50assword1=SECRET\r\n'],
    ['form text with a space', 'name=ann b&password=SECRET', asForm],
    ['FormData', formOf(['photo', new File(['\r\n\r\n'], 'a.png')], ['Password[0]', 'SECRET'])],
    ['a JSON part of FormData', formOf(['user', new Blob(['{"password":"SECRET"}'])])],
  ])('is refused for a password in %s, and nothing is stored or sent', async (_, body, headers) => {
    const tab = openTab();
    await expect(finish(call(tab, { body, headers }))).rejects.toThrow(REFUSAL);
    await advance();
    expect([server.calls, tab.status()]).toMatchObject([[], { stored: 0, failed: 0 }]);
    expect(textOf(await finish(readDatabase()))).not.toContain('SECRET');
  });

  test.each([
    ['fields that hold no text', '{"hasPassword":true,"password":null,"newPassword":"","x":{"password":{"min":8}}}'],
    ['other names', '{"passwordHint":"a","token":"b","secret":"c","field":"password","next":"/?a=1&password=d"}'],
    ['JSON that is quoted in a note', JSON.stringify({ text: 'send {"password":"a"}' })],
    ['plain words', 'The wifi password=abc, or "password": "abc"'],
    ['an empty form field', new URLSearchParams({ password: '', text: '&password=a' })],
    ['a file', formOf(['password', ''], ['config', new File(['{"password":"a"}'], 'config.json')])],
  ])('is stored with %s', async (_, body) => {
    const tab = openTab();
    tab.pause();
    void call(tab, { body });
    expect(await finish(tab.stored())).toHaveLength(1);
  });
});

test('a wrong password and then the right one each go once with persist: false', async () => {
  const tab = openTab();
  server.respond = ({ body }) => (body.includes('right') ? 200 : 401);
  const logIn = (password) => fateOf(tab.send('POST /login', JSON.stringify({ password }), { persist: false }));
  expect([await finish(logIn('wrong')), await finish(logIn('right')), server.calls.length]).toEqual([401, 200, 2]);
  expect(textOf(await finish(readDatabase()))).not.toMatch(/wrong|right/);
});

test('a correction may hold a password only if its call said persist: true', async () => {
  const tab = openTab();
  server.respond = () => 422;
  tab.queue('POST /routers', '{"password":"a"}', { persist: true });
  tab.queue('POST /notes', '{}');
  await advance();
  tab.pause();
  await retryFirst(tab, { body: '{"password":"b"}' });
  for (const body of ['{"password":"SECRET"}', formOf(['password', 'SECRET'])]) {
    await expect(retryFirst(tab, { body })).rejects.toThrow(REFUSAL);
  }
  expect([await bodiesOf(tab.stored()), await bodiesOf(tab.failed())]).toEqual([['{"password":"b"}'], ['{}']]);
});

test.each([
  ['brackets', `${'['.repeat(2e6)}{"password":"SECRET"}`],
  ['escapes', `{"a":"${'\\"'.repeat(1e6)}","password":"SECRET"}`],
  ['near misses', `{"${'password1'.repeat(2e5)}x":0,"password"${' '.repeat(1e6)}:"SECRET"}`],
  ['form fields', `${'password11x=1&'.repeat(1e5)}password=SECRET`],
])('a password is found behind megabytes of %s', async (_, body) => {
  await expect(openTab().send('POST /login', body)).rejects.toThrow(REFUSAL);
});
