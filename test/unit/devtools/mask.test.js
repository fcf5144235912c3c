import { expect, test } from 'vitest';
import { createMask } from '../../../src/devtools/mask.js';

const mask = createMask(['X-Tenant']);

test.for([
  ['https://a.test/x?access_token=abc&page=2', 'https://a.test/x?access_token=•••&page=2'],
  ['https://a.test/x?page=2&API_KEY=abc#top', 'https://a.test/x?page=2&API_KEY=•••#top'],
  ['https://a.test/x?%74oken=abc', 'https://a.test/x?%74oken=•••'],
  ['https://a.test/x?sig=a%2Bb==&code=7&zipcode=8', 'https://a.test/x?sig=•••&code=•••&zipcode=8'],
  ['https://a.test/x?user[password]=abc', 'https://a.test/x?user[password]=•••'],
  ['https://a.test/x#id_token=abc', 'https://a.test/x#id_token=•••'],
  ['https://a.test/x;jsessionid=abc', 'https://a.test/x;jsessionid=•••'],
  ['https://a.test/x?next=%2Fin%3Ftoken%3Dabc', 'https://a.test/x?next=•••'],
  ['https://a.test/x?variables=%7B%22token%22%3A%22abc%22%7D', 'https://a.test/x?variables=•••'],
  ['https://name:p@ss@a.test/x', 'https://•••@a.test/x'],
  ['https://a.test/x?x-tenant=abc', 'https://a.test/x?x-tenant=•••'],
  ['name=Ada&password=abc', 'name=Ada&password=•••'],
  ['TypeError: cannot load /x?token=abc today', 'TypeError: cannot load /x?token=••• today'],
  ['{"password": "a\\"b", "id": 12345678901234567890}', '{"password": "•••", "id": 12345678901234567890}'],
  ['{"credentials":{"name":"a","list":[1,"}"]},"n":1}', '{"credentials":{"name":"•••","list":["•••","•••"]},"n":1}'],
  ['{"pin":1234,"link":"/in?token=abc"}', '{"pin":"•••","link":"/in?token=•••"}'],
  ['{"token":"cut short', '{"token":"•••"'],
  ['{"token":"cut in an escape\\', '{"token":"•••"\\'],
  ['sent Bearer abc.def', 'sent Bearer •••'],
])('hides the credential in %s', ([text, masked]) => {
  expect(mask.text(text)).toBe(masked);
});

test.for(['https://a.test/@ada/posts?author=ada&q=100%', '{"author":"Ada","text":"my token: none"}'])(
  'leaves %s as it is',
  (text) => expect(mask.text(text)).toBe(text),
);

test('hides credential headers, and credentials in the URLs that other headers hold', () => {
  const headers = new Map([
    ['Authorization', 'Basic abc'],
    ['X-Api-Key', 'abc'],
    ['X-CSRF-Token', 'abc'],
    ['x-tenant', 'abc'],
    ['idempotency-key', '"7"'],
    ['location', '/in?token=abc'],
    ['content-type', 'text/plain;charset=UTF-8'],
  ]);
  expect(mask.headers(headers).map(([, value]) => value)).toEqual([
    ...Array(4).fill('•••'),
    '"7"',
    '/in?token=•••',
    'text/plain;charset=UTF-8',
  ]);
});
