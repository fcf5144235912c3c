// @vitest-environment node
import fc from 'fast-check';
import { parse } from 'graphql';
import { graphql } from 'sluice-fetch';
import { expect, test } from 'vitest';

const isRead = (body, method = 'POST') => graphql.readOnly({ method, body });
const isReadDocument = (query) => isRead(JSON.stringify({ query }));

const oneOf = (...values) => fc.constantFrom(...values);
const joined = (part, maxLength, minLength = 0) => fc.array(part, { minLength, maxLength }).map((all) => all.join(''));

// Keywords serve as names, and strings and comments hold whatever could end them early or pass for structure.
const name = oneOf('a', 'mutation', 'query', 'fragment', 'subscription', 'mutations', '_1');
const decoys = ['{', '}', '(', ')', '#', ' ', 'mutation', '} mutation {', '} query {', '\u2028', 'é'];
const string = joined(oneOf(...decoys, '\\"', '\\\\', '\\u0022'), 4).map((text) => `"${text}"`);
const block = joined(oneOf(...decoys, '\\"""', '" ', '"" ', '\\ ', '\n'), 4).map((text) => `"""${text}"""`);
const comment = fc
  .tuple(joined(oneOf(...decoys, '"', '"""'), 4), oneOf('\n', '\r', '\r\n'))
  .map(([text, end]) => `#${text}${end}`);
const gap = joined(fc.oneof(oneOf(' ', ',', '\n', '\t', '\ufeff'), comment), 2, 1);

/** Its parts, with white space or comments between them. */
const spaced = (...parts) =>
  fc.tuple(...parts.flatMap((part) => [typeof part === 'string' ? oneOf(part) : part, gap])).map((all) => all.join(''));
const optional = (part) => fc.oneof(oneOf(''), part);

const scalar = fc.oneof(string, block, name, oneOf('-1.5e3'));
const value = fc.oneof(scalar, spaced('{', name, ':', scalar, '}'), spaced('[', scalar, ']'));
const inputs = optional(spaced('(', name, ':', value, ')'));
const directive = optional(spaced('@', name, inputs));
const leaves = spaced('{', name, inputs, optional(spaced('...', name)), '}');
const selection = spaced('{', joined(spaced(name, inputs, directive, optional(leaves)), 2, 1), '}');
const variables = optional(spaced('($', name, ':', name, '=', value, ')'));
const definition = fc.oneof(
  selection,
  spaced('fragment', name, 'on', name, directive, selection),
  spaced(oneOf('query', 'mutation', 'mutation', 'subscription'), optional(name), variables, directive, selection),
);
const document = spaced('', joined(definition, 3, 1));

const hasMutation = (text) => parse(text).definitions.some(({ operation }) => operation === 'mutation');

test('a valid document is a read exactly if the reference parser finds no mutation in it', () => {
  const seen = new Set();
  const agrees = (text) => {
    seen.add(hasMutation(text));
    expect(isReadDocument(text)).toBe(!hasMutation(text));
  };
  fc.assert(fc.property(document, agrees), { seed: 1, numRuns: 500 });
  expect(seen.size).toBe(2);
});

test('no damage to a document hides a mutation that the reference parser still finds', () => {
  const edit = fc.tuple(fc.nat(), fc.nat(3), oneOf('', '"', '"""', '\\', '#', '\n', '{', '}', '(', ')', 'mutation'));
  let mutations = 0;
  function neverHides(original, edits) {
    for (const [position, removed, added] of edits) {
      const at = position % original.length;
      const text = original.slice(0, at) + added + original.slice(at + removed);
      try {
        if (!hasMutation(text)) continue;
      } catch {
        continue;
      }
      mutations++;
      expect(isReadDocument(text)).toBe(false);
    }
  }
  fc.assert(fc.property(document, fc.array(edit, { minLength: 8 }), neverHides), { seed: 2, numRuns: 300 });
  expect(mutations).toBeGreaterThan(100);
});

test.for([
  ['nothing', ''],
  ['only a comment', '# query { a }'],
  ['an open brace', 'query { a'],
  ['a brace too many', '{ a } }'],
  ['an open parenthesis', '{ a(b: 1 }'],
  ['an open string', '{ a(b: "c) }'],
  ['an open block string', '{ a(b: """c") }'],
  ['an unknown keyword', 'Query { a }'],
  ['a type definition', 'type A { a: Int }'],
])('a document with %s is a write', ([, query]) => {
  expect(isReadDocument(query)).toBe(false);
});

test('a document is read up to 250,000 characters, and a longer one is a write', () => {
  const ofLength = (length) => '{ a(b: "'.padEnd(length - 4, 'x') + '") }';
  expect(isReadDocument(ofLength(250_000))).toBe(true);
  expect(isReadDocument(ofLength(250_001))).toBe(false);
});

test.for(['"', '"""', '"\\', '{', '\\"""', '#'])('a long run of %s after an open brace is a write', (unit) => {
  expect(isReadDocument('{'.padEnd(250_000, unit))).toBe(false);
});

const hash = { extensions: { persistedQuery: { version: 1, sha256Hash: 'abc' } } };

test.for([
  ['a query with its hash', true, { query: '{ a }', ...hash }],
  ['a query whose variables speak of mutations', true, { query: '{ a }', variables: { query: 'mutation { a }' } }],
  ['a list of queries', true, [{ query: '{ a }' }, { query: '{ b }' }]],
  ['a hash alone', false, hash],
  [
    'a query that is picked from beside a mutation',
    false,
    { query: 'query A { a } mutation B { b }', operationName: 'A' },
  ],
  ['a list with a mutation', false, [{ query: '{ a }' }, { query: 'mutation { b }' }]],
  ['an empty list', false, []],
  ['a query that is no text', false, { query: ['{ a }'] }],
  ['null', false, null],
])('a POST of %s is a read: %s', ([, expected, json]) => {
  expect(isRead(JSON.stringify(json))).toBe(expected);
});

test('a body that cannot be read is a write, and a GET is a read', () => {
  expect([isRead(undefined), isRead('{ a }'), isRead(undefined, 'GET')]).toEqual([false, false, true]);
});
