// @vitest-environment node
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { free, include, prefixesOf, coverOf } from '../../../src/features/limits/scope.js';

function prefixesFor(route) {
  const [method, path] = route.split(' ');
  return prefixesOf({ method, path });
}

/** Each route has said so, one after another, but for those after a `!`, which have said otherwise. */
function after(...routes) {
  const scopes = new Map();
  routes.forEach((route, time) =>
    (route[0] === '!' ? free : include)(scopes, prefixesFor(route.replace('!', '')), time),
  );
  return { scopes, covers: (route) => coverOf(scopes, prefixesFor(route)) !== undefined };
}

const items = (...ids) => ids.map((id) => `GET /items/${id}`);

test('what one route says holds for its own method and path alone', () => {
  const { covers } = after(...items(1, 1, 1, 1, 1));
  expect(['GET /items/1', 'PUT /items/1', 'GET /items/2', 'GET /items/1/notes'].filter(covers)).toEqual(items(1));
});

test('what four say holds for the prefix that they share, and no further', () => {
  const { covers } = after(...items(1, 2, 3, 4, 5, 6, 7, 8));
  expect([...items(99), 'GET /users/1', 'POST /items/99'].filter(covers)).toEqual(items(99));
});

test('two parts that agree twice each widen it to the prefix above them', () => {
  expect(after(...items(1, 2), 'GET /users/1').covers('GET /other')).toBe(false);
  expect(after(...items(1, 2), 'GET /users/1', 'GET /users/2').covers('GET /other')).toBe(true);
});

test('a part that has said otherwise stays free when the scope widens again', () => {
  const wide = ['GET /a', 'GET /b', 'GET /c', 'GET /d'];
  const { covers } = after(...wide, '!GET /ok/1', ...wide);
  expect(['GET /ok/2', 'GET /other'].filter(covers)).toEqual(['GET /other']);
});

test('the last word of a route about itself stands, and the evidence stays small', () => {
  const route = fc
    .tuple(
      fc.constantFrom('', '', '!'),
      fc.constantFrom('GET', 'PUT'),
      fc.array(fc.nat(6), { minLength: 1, maxLength: 3 }),
    )
    .map(([sign, method, segments]) => `${sign}${method} /${segments.join('/')}`);
  const property = fc.property(fc.array(route, { minLength: 1, maxLength: 300, size: 'max' }), (routes) => {
    const { scopes, covers } = after(...routes);
    const last = routes.at(-1);
    expect(covers(last.replace('!', ''))).toBe(last[0] !== '!');
    expect(scopes.size).toBeLessThanOrEqual(100);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('one child does not widen a scope, however its siblings have ended the runs above it', () => {
  const { covers } = after(...items(1, 2, 3, 4), '!GET /users/1', ...items(5, 6, 7, 8, 9, 10));
  expect(['GET /items/99', 'GET /other', 'POST /users'].filter(covers)).toEqual(items(99));
});
