// @vitest-environment node
import { createThrottler } from 'sluice-fetch';
import { defineInspector, mountInspector } from 'sluice-fetch/devtools';
import { expect, test, vi } from 'vitest';

test('without a DOM, mounting does nothing', () => {
  const throttler = { ...createThrottler(), on: vi.fn() };
  defineInspector();
  mountInspector(throttler)();
  expect(throttler.on).not.toHaveBeenCalled();
});

test.for([
  [{ history: -1 }, 'history must be a whole number from 0 up, but was -1'],
  [{ mask: 'token' }, 'mask must be a list of names, but was "token"'],
  [{ target: '#panel' }, 'target must be an element, but was "#panel"'],
  [{ target: null }, 'target must be an element, but was null'],
  [{ theme: 'blue' }, 'theme must be "light" or "dark", but was "blue"'],
  [{ histroy: 5 }, 'but was "histroy"'],
  [null, 'options must be an object, but was null'],
])('refuses the options %j', ([options, message]) => {
  expect(() => mountInspector(createThrottler(), options)).toThrow(message);
});

test('refuses what is not a throttler', () => {
  expect(() => mountInspector(fetch)).toThrow('throttler must be made by createThrottler');
});
