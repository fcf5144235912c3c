import { join } from 'node:path';
import { bundleModule } from './bundle.js';
import { pathOf, sendFile, sendNotFound, sendText } from './files.js';
import { insecureHost } from './launch.js';
import { serve } from './serve.js';

const renderPage = (names) => `<!doctype html>
<title>Test page</title>
<link rel="icon" href="data:,">
<body>
<script type="module">
${names.map((name, index) => `import * as module${index} from '/modules/${name}.js';`).join('\n')}
import * as sluice from '/library/index.js';
window.modules = { ${names.map((name, index) => `'${name}': module${index}`).join(', ')} };
window.sluice = sluice;
</script>`;

let lastTabChange = Promise.resolve();

/** Firefox's driver fails to open a tab if the one in front closes meanwhile, so tabs open and close in turn. */
function inTurn(change) {
  const done = lastTabChange.then(change);
  lastTabChange = done.catch(() => {});
  return done;
}

/** A puppeteer page at `url`, whose `errors` lists its uncaught errors and unhandled rejections. */
export async function openPage(browser, url) {
  const page = await inTurn(() => browser.newPage());
  const close = page.close.bind(page);
  page.close = (options) => inTurn(() => close(options));
  page.errors = [];
  page.on('pageerror', (error) => page.errors.push(error));
  await page.goto(url);
  return page;
}

export const closePages = (pages) => Promise.all(pages.filter((page) => !page.isClosed()).map((page) => page.close()));

/**
 * A new origin whose tabs have the library as `window.sluice`. It lives in the browser's own profile, because a private
 * context would keep IndexedDB in memory.
 */
export async function openSite(browser, library, options = {}) {
  const { modules = {}, workers = {}, insecure = false, listener = sendNotFound } = options;
  const scripts = new Map();
  for (const [name, source] of Object.entries(modules)) scripts.set(`/modules/${name}.js`, await bundleModule(source));
  // At the root, where a service worker's scope covers the page.
  for (const [name, source] of Object.entries(workers)) scripts.set(`/${name}.js`, await bundleModule(source));

  const server = await serve((request, response) => {
    const path = pathOf(request);
    if (path === '/') sendText(response, '.html', renderPage(Object.keys(modules)));
    else if (scripts.has(path)) sendText(response, '.js', scripts.get(path));
    else if (path.startsWith('/library/')) sendFile(request, response, join(library, path.slice('/library/'.length)));
    else listener(request, response);
  });
  const origin = insecure ? `http://${insecureHost}:${server.port}` : server.origin;
  const tabs = [];

  return {
    origin,
    async openTab() {
      const tab = await openPage(browser, origin);
      tabs.push(tab);
      if (!(await tab.evaluate(() => 'sluice' in window))) {
        throw new Error(`The page's modules did not load. ${tab.errors.join('\n')}`);
      }
      return tab;
    },
    async close() {
      await closePages(tabs);
      await server.close();
    },
  };
}
