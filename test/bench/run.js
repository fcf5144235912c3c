// Runs every NAME.suite.js of this directory, or those named on the command line, on the built package.
import { readdir } from 'node:fs/promises';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startApi } from '../support/api/server.js';
import { bundleLibrary } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { launchBrowser } from '../support/launch.js';
import { startNginx } from '../support/nginx.js';
import { serve } from '../support/serve.js';
import { openSite } from '../support/site.js';

async function chooseSuites(names) {
  const files = await readdir(new URL('.', import.meta.url));
  const all = files.flatMap((file) => file.match(/^(.+)\.suite\.js$/)?.[1] ?? []);
  const unknown = names.find((name) => !all.includes(name));
  if (unknown) throw new Error(`There is no suite "${unknown}". Choose from: ${all.join(', ')}.`);
  return names.length > 0 ? names : all;
}

async function runSuite(name, library, quick) {
  const { default: suite, browser: browserName = 'chromium' } = await import(`./${name}.suite.js`);
  // Reporting each request to puppeteer would slow the page.
  const browser = await launchBrowser(browserName, { networkEnabled: false, protocolTimeout: 900_000 });
  const opened = [browser];
  const track =
    (open) =>
    async (...args) => {
      const resource = await open(...args);
      opened.unshift(resource);
      return resource;
    };

  const start = performance.now();
  try {
    console.log(`\n## ${name}\n\n${await browser.version()}, ${cpus().length} x ${cpus()[0].model}`);
    await suite({
      quick,
      openSite: track((options) => openSite(browser, library, options)),
      startApi: track(startApi),
      startNginx: track(startNginx),
      serve: track(serve),
    });
    console.log(`\nThe suite took ${Math.round((performance.now() - start) / 1000)} s.`);
  } finally {
    for (const resource of opened) await resource.close();
  }
}

const { positionals, values } = parseArgs({ allowPositionals: true, options: { quick: { type: 'boolean' } } });
const suites = await chooseSuites(positionals);
const library = await makeTempDirectory();
try {
  await bundleLibrary('dist', library);
  for (const name of suites) await runSuite(name, library, values.quick ?? false);
} finally {
  await removeDirectory(library);
}
