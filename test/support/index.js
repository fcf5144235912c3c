// The harness as tests see it: whatever a test opens is closed when the test ends.
import { describe, inject, onTestFinished, test } from 'vitest';
import * as api from './api/server.js';
import { useOwnBrowser, useSharedBrowser } from './browsers.js';
import { browserNames } from './launch.js';
import * as nginx from './nginx.js';
import { explainMissing, findProgram } from './programs.js';
import * as servers from './serve.js';
import { closePages, openPage, openSite } from './site.js';

export { seededRandom } from './random.js';

async function closeAfterTest(opening) {
  const resource = await opening;
  onTestFinished(() => resource.close());
  return resource;
}

export const serve = (listener, options) => closeAfterTest(servers.serve(listener, options));
export const startApi = (options) => closeAfterTest(api.startApi(options));
export const startNginx = (directives) => closeAfterTest(nginx.startNginx(directives));

/** A suite that needs an installed program. Without it the suite is skipped, or fails if `CI` is set. */
function describeWith(program, body) {
  if (findProgram(program)) {
    describe(program, body);
  } else if (process.env.CI) {
    test(`${program} is installed`, () => {
      throw new Error(explainMissing(program));
    });
  } else {
    // Not through the console, whose output vitest can hide.
    process.stderr.write(`Skipping tests: ${explainMissing(program)}\n`);
    describe.skip(program, body);
  }
}

export const withNginx = (body) => describeWith('nginx', body);
export const withDjango = (body) => describeWith('django', body);

function chosenBrowsers() {
  const chosen = process.env.TEST_BROWSER;
  if (chosen && !browserNames.includes(chosen)) {
    throw new Error(`TEST_BROWSER must be ${browserNames.join(' or ')}, but was "${chosen}".`);
  }
  return chosen ? [chosen] : browserNames;
}

function describeInBrowser(name, body, launch) {
  const instance = launch ? useOwnBrowser(name, launch) : useSharedBrowser(name);
  const site = (options) => closeAfterTest(openSite(instance(), inject('library'), options));
  body({
    name,
    get puppeteer() {
      return instance();
    },
    openSite: site,
    openTab: async (options) => (await site(options)).openTab(),
    async visit(url) {
      const page = await openPage(instance(), url);
      onTestFinished(() => closePages([page]));
      return page;
    },
  });
}

/**
 * Declares the tests in `body` once for each browser, or for the one named by `only`. With `launch`, puppeteer's options,
 * they get a browser that no other suite uses.
 */
export function inEachBrowser(body, { only, launch } = {}) {
  for (const name of chosenBrowsers()) {
    if (!only || only === name) describeWith(name, () => describeInBrowser(name, body, launch));
    // Vitest fails a file that declares no tests.
    else describe.skip(name, () => describeInBrowser(name, body, launch));
  }
}
