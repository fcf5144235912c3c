import * as library from 'sluice-fetch/core';
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest';
import { startBrowser } from '../storage/platform.js';
import { origin } from '../rig.js';

export function useFakeTime() {
  beforeEach(() => {
    vi.useFakeTimers({ now: Date.UTC(2027, 0, 1), toFake: ['Date', 'setTimeout', 'clearTimeout', 'setImmediate'] });
    startBrowser();
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.unstubAllGlobals();
  });
}

const exported = { ...library };
let databases = 0;

/** Those that keep something on disk are made with the name of a database. */
export const featureNamed = (name, database = 'features') =>
  typeof exported[name] === 'function' ? exported[name]({ name: database }) : exported[name];

export function featuresNamed(names) {
  const database = `features-${++databases}`;
  return names.map((name) => featureNamed(name, database));
}

/** Returns what makes a core with these features and one rule. Its network answers after 10 ms, as `replies` say. */
export const openCore =
  (use, options) =>
  (rule = {}, replies = []) => {
    const sent = [];
    async function fetch(input, init) {
      const request = new Request(input, { ...init, signal: null });
      if (request.method === 'HEAD') return new Response();
      sent.push(request);
      const reply = replies.shift() ?? 200;
      await new Promise((resolve) => setTimeout(resolve, 10));
      return typeof reply === 'number' ? new Response('ok', { status: reply }) : reply;
    }
    // Without a page, requests share no call.
    vi.stubGlobal('location', new URL(origin));
    const core = library.createCore({ ...options, use, fetch, rules: { [origin]: rule } });
    onTestFinished(() => vi.clearAllTimers().unstubAllGlobals());
    return {
      core,
      sent,
      paths: () => sent.map(({ url }) => url.slice(origin.length)),
      call: (path, throttle, init) => core.fetch(origin + path, { ...init, throttle }),
    };
  };
