// Tabs on the fake clock: the real ledger over a table in memory, where each transaction takes a millisecond.
import { createThrottler } from 'sluice-fetch';
import { createLedger } from '../../../src/storage/ledger.js';
import { API, sleep } from './simulator.js';

export function createProfile(server) {
  const disk = new Map();
  const tabs = new Set();
  const profile = { disk, writes: 0, openTab };

  function openTab(rule, { lag = 1 } = {}) {
    const seen = new Map();
    const table = new Map();
    let watcher;

    function catchUp() {
      for (const [key, value] of disk) {
        if (seen.get(key) === value) continue;
        seen.set(key, value);
        table.set(key, structuredClone(value));
        watcher(key, table.get(key));
      }
    }

    function set(key, value) {
      profile.writes++;
      disk.set(key, structuredClone(value));
      seen.set(key, disk.get(key));
      table.set(key, value);
      for (const hear of tabs) setTimeout(hear, 1);
    }

    const ifOpen = (value) => (tabs.has(catchUp) ? value : new Promise(() => {}));
    const log = {
      table,
      watch: (prefix, listener) => (watcher = (key, value) => listener(key.slice(prefix.length), value)),
      async transact(step) {
        await ifOpen(await sleep(lag));
        catchUp();
        return step({ set });
      },
    };
    const shelf = { log, presence: { tab: `tab ${Math.random()}` }, filed: new Map() };
    const storage = { attach: (host) => void (host.ledger = createLedger({ ...shelf, host })) };
    const fetch = (url, init) => server.fetch(url, init).then(ifOpen);
    const throttler = createThrottler({ storage, fetch, rules: { [API]: rule } });
    tabs.add(catchUp);
    return {
      server,
      throttler,
      get: (path, throttle) => throttler.fetch(API + path, { throttle }),
      /** As a reload does: nothing more is written, and replies on their way are never seen. */
      kill: () => tabs.delete(catchUp),
    };
  }

  return profile;
}
