// Puppeteer cannot drive WebKit, so this gives `openSite` the little that it needs of it, over plain WebDriver.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeTempDirectory, removeDirectory, sendNotFound } from './files.js';
import { serve } from './serve.js';
import { inputOver } from './webdriver-input.js';

const START_TIMEOUT = 30_000;

const isOnPath = (name) => process.env.PATH.split(delimiter).some((directory) => existsSync(join(directory, name)));

/** Why WebKit cannot run here, if it cannot. */
export const webKitIsMissing =
  !['WebKitWebDriver', 'Xvfb'].every(isOnPath) &&
  'WebKitWebDriver and Xvfb are not both on the PATH (Debian: apt install webkit2gtk-driver xvfb).';

async function stop(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  // Its whole group: the driver starts the browser's processes.
  process.kill(-child.pid);
  await once(child, 'exit');
}

/** WebKitGTK has no headless mode. Xvfb picks a free display, and names it once it is ready. */
async function startDisplay() {
  const child = spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp'], {
    stdio: ['ignore', 'pipe', 'ignore'],
    detached: true,
  });
  const [number] = await once(child.stdout, 'data', { signal: AbortSignal.timeout(START_TIMEOUT) });
  return { child, name: `:${String(number).trim()}` };
}

async function startDriver(display, home) {
  const { port, close } = await serve(sendNotFound);
  await close();
  const child = spawn('WebKitWebDriver', [`--port=${port}`, '--host=127.0.0.1'], {
    stdio: 'ignore',
    detached: true,
    env: { PATH: process.env.PATH, HOME: home, DISPLAY: display, WEBKIT_DISABLE_COMPOSITING_MODE: '1' },
  });

  async function send(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, body: JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`WebKit, ${path}: ${value.error}. ${value.message}`);
    return value;
  }

  async function ready() {
    const deadline = performance.now() + START_TIMEOUT;
    while (!(await send('GET', '/status').catch(() => false))) {
      if (child.exitCode !== null || performance.now() > deadline) throw new Error('WebKitWebDriver did not start.');
      await sleep(50);
    }
  }

  return { child, send, ready };
}

const scriptFor = (action) => `
  const done = arguments[1];
  Promise.resolve(JSON.parse(arguments[0])).then((args) => (${action})(...args)).then(
    (value) => done(JSON.stringify({ value })),
    (error) => done(JSON.stringify({ error: String(error) })),
  );`;

/** One session has one current window, so await each call to a tab before the next. */
function browserOver(command, firstWindow, pageType) {
  const select = (handle) => command('POST', '/window', { handle });

  async function newPage() {
    await select(firstWindow);
    const { handle } = await command('POST', '/window/new', { type: pageType });
    const listeners = [];
    let isClosed = false;

    async function inTab(...args) {
      await select(handle);
      return command(...args);
    }

    async function run(action, args) {
      const script = scriptFor(action);
      const { value, error } = JSON.parse(
        await inTab('POST', '/execute/async', { script, args: [JSON.stringify(args)] }),
      );
      if (error) throw new Error(error);
      return value;
    }

    async function navigate(path, body) {
      await inTab('POST', path, body);
      await run(async () => {
        // The driver can answer before the page's modules have run.
        if (document.readyState !== 'complete') await new Promise((loaded) => addEventListener('load', loaded));
        window.uncaught = [];
        addEventListener('error', ({ message }) => uncaught.push(message));
        addEventListener('unhandledrejection', ({ reason }) => uncaught.push(String(reason)));
      }, []);
    }

    return {
      ...inputOver((source) => inTab('POST', '/actions', { actions: [source] })),
      on: (_pageerror, listener) => listeners.push(listener),
      goto: (url) => navigate('/url', { url }),
      reload: () => navigate('/refresh', {}),
      async evaluate(action, ...args) {
        const value = await run(action, args);
        for (const message of await run(() => uncaught.splice(0), [])) {
          for (const listener of listeners) listener(new Error(message));
        }
        return value;
      },
      isClosed: () => isClosed,
      async close() {
        isClosed = true;
        await inTab('DELETE', '/window');
      },
    };
  }

  return { newPage };
}

/** A page in a `'tab'` stays hidden, so it paints nothing and takes no input. One in a `'window'` does both. */
export async function launchWebKit({ pageType = 'tab' } = {}) {
  if (webKitIsMissing) throw new Error(webKitIsMissing);
  const home = await makeTempDirectory();
  const children = [];
  async function close() {
    for (const child of children) await stop(child);
    await removeDirectory(home);
  }

  try {
    const display = await startDisplay();
    children.unshift(display.child);
    const { child, send, ready } = await startDriver(display.name, home);
    children.unshift(child);
    await ready();
    const { sessionId } = await send('POST', '/session', { capabilities: {} });
    const command = (method, path, body) => send(method, `/session/${sessionId}${path}`, body);
    return { ...browserOver(command, await command('GET', '/window'), pageType), close };
  } catch (error) {
    await close();
    throw error;
  }
}
