// Unit files share a process, since starting one costs more than most of them do. This runs before each file, so that
// none can tell which came before: it gets new copies of our modules, and leaves no timer or changed global behind.
import { afterAll, vi } from 'vitest';

vi.resetModules();

const originals = [globalThis, Math, crypto].map((owner) => [owner, Object.getOwnPropertyDescriptors(owner)]);

// A throttler that was never closed would otherwise wake in a later file, and use its fetch and its fake clock.
const timers = [];
for (const name of ['setTimeout', 'setInterval']) {
  globalThis[name] = new Proxy(globalThis[name], {
    apply(start, _this, args) {
      const timer = start(...args);
      timers.push(timer);
      return timer;
    },
  });
}

afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllGlobals().unstubAllEnvs();
  for (const [owner, descriptors] of originals) {
    for (const name of Object.getOwnPropertyNames(owner)) {
      if (Object.hasOwn(descriptors, name)) Reflect.defineProperty(owner, name, descriptors[name]);
      else Reflect.deleteProperty(owner, name);
    }
  }
  for (const timer of timers) clearTimeout(timer);
});
