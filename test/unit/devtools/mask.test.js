import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createMask } from '../../../src/devtools/mask.js';

const mask = createMask({ mask: ['X-Tenant'], unmask: ['sortKey'] });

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
  ['TypeError: cannot load /x?token=abc today', 'TypeError: cannot load /x?token=•••'],
  ['/in?password=two words&page=2', '/in?password=•••&page=2'],
  ['q=a b password=two words\npage=2', 'q=a b password=•••\npage=2'],
  ['{"mfa_code":"1","smsCode":"2","country_code":"NL"}', '{"mfa_code":"•••","smsCode":"•••","country_code":"NL"}'],
  ['{"access":"a","refresh":"b","refresh_interval":3}', '{"access":"•••","refresh":"•••","refresh_interval":3}'],
  ['{"card":{"number":"4242"},"card_id":7}', '{"card":{"number":"•••"},"card_id":7}'],
  ['https://a.test/invite/eyJhbGciOiJub25lIn0.e30.c2ln/accept', 'https://a.test/invite/•••/accept'],
  ['{"password": "a\\"b", "id": 12345678901234567890}', '{"password": "•••", "id": 12345678901234567890}'],
  ['{"credentials":{"name":"a","list":[1,"}"]},"n":1}', '{"credentials":{"name":"•••","list":["•••","•••"]},"n":1}'],
  ['{"pin":1234,"link":"/in?token=abc"}', '{"pin":"•••","link":"/in?token=•••"}'],
  ['{"token":"cut short', '{"token":"•••"'],
  ['{"token":"cut in an escape\\', '{"token":"•••"\\'],
  ['sent Bearer abc.def', 'sent Bearer •••'],
  ['{"text":"my token: abc def","n":1}', '{"text":"my token: •••","n":1}'],
  ['Authorization: Basic abc\nAccept: text/plain', 'Authorization: •••\nAccept: text/plain'],
  ['token="a b" page="2"', 'token="•••" page="2"'],
  ["{ 'token': 'abc', page: 2 }", "{ 'token': '•••', page: 2 }"],
  ['password = abc', 'password = •••'],
  ['<token>abc</token><page>2</page>', '<token>•••</token><page>2</page>'],
  ['a 5" nail {"token":"abc"}', 'a 5" nail {"token":"•••"}'],
  ['{"body":"{\\"token\\":\\"abc\\",\\"n\\":1}"}', '{"body":"{\\"token\\":\\"•••\\",\\"n\\":1}"}'],
  ['{"\\u0074oken":"abc"}', '{"\\u0074oken":"•••"}'],
  [
    '[{"value":"abc","name":"token"},{"name":"page","value":2}]',
    '[{"value":"•••","name":"token"},{"name":"page","value":2}]',
  ],
  ['{"op":"replace","path":"/user/pin","value":1234}', '{"op":"replace","path":"/user/pin","value":"•••"}'],
  ['[["authorization","abc"],["accept","*"]]', '[["authorization","•••"],["accept","*"]]'],
  ['name=password&value=abc', 'name=password&value=•••'],
  ['{"codeVerifier":"abc","newPin":1,"xTenant":2}', '{"codeVerifier":"•••","newPin":"•••","xTenant":"•••"}'],
  ['user[ssn]=abc&user[x-tenant][id]=abc&user[name]=Ada', 'user[ssn]=•••&user[x-tenant][id]=•••&user[name]=Ada'],
])('hides the credential in %s', ([text, masked]) => {
  expect(mask.text(text)).toBe(masked);
});

test.for([
  'https://a.test/@ada/posts?author=ada&q=100%',
  'https://auth.a.test:8443/v1/sessions:list?page=2',
  'TokenError: it has expired',
  '{"sort_key":"title"}',
  '{"author":"Ada","text":"a token of thanks","shipping":"say \\"hi\\""}',
  '{"scopes":["session"],"n":1}',
])('leaves %s as it is', (text) => expect(mask.text(text)).toBe(text));

test('a secret stays hidden in any nesting of JSON, queries and prose', () => {
  const forms = [
    (name) => `${name}: SECRET`,
    (name) => `${name}="a SECRET"`,
    (name) => `${name}='SECRET'`,
    (name) => `${name}=SECRET`,
    (name) => JSON.stringify({ [name]: ['a', { b: 'SECRET' }] }),
    (name) => JSON.stringify({ value: 'SECRET', name }, null, 2),
    (name) => JSON.stringify([[name, 'SECRET']]),
  ];
  const wrappers = [
    (text) => JSON.stringify({ inner: text }),
    (text) => JSON.stringify([1, text]),
    (text) => `https://a.test/x?inner=${encodeURIComponent(text)}`,
    (text) => `Error: cannot send ${text}`,
    (text) => `line one\n${text}\nline three`,
  ];
  const names = fc.constantFrom('token', 'apiKey', 'codeVerifier', 'user[ssn]', 'X-Tenant');
  const layers = fc.array(fc.constantFrom(...wrappers), { maxLength: 7 });
  const property = fc.property(names, fc.constantFrom(...forms), layers, (name, form, layers) => {
    const text = layers.reduce((inner, wrap) => wrap(inner), form(name));
    expect(mask.text(text), text).not.toContain('SECRET');
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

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
