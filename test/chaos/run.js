// The long chaos run: npm run chaos -- [--limits] [--freezes] [--old] [--browser firefox] [--seed 1] [--writes 10000] [--deaths 500]
import { parseArgs } from 'node:util';
import { bundleLibrary } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { browserNames, launchBrowser } from '../support/launch.js';
import { openSite } from '../support/site.js';
import { printTable } from '../support/table.js';
import { chaosSite, runChaos } from './chaos.js';

const FAULTS_SHOWN = 30;

const { values } = parseArgs({
  options: {
    browser: { type: 'string', default: 'chromium' },
    seed: { type: 'string', default: '1' },
    writes: { type: 'string', default: '10000' },
    deaths: { type: 'string', default: '500' },
    limits: { type: 'boolean', default: false },
    old: { type: 'boolean', default: false },
    freezes: { type: 'boolean', default: false },
  },
});

function count(name) {
  if (/^[1-9]\d*$/.test(values[name])) return Number(values[name]);
  throw new Error(`--${name} must be a whole number above 0, but was "${values[name]}".`);
}

if (!browserNames.includes(values.browser)) {
  throw new Error(`--browser must be ${browserNames.join(' or ')}, but was "${values.browser}".`);
}
const options = {
  browserName: values.browser,
  seed: count('seed'),
  goal: { writes: count('writes'), deaths: count('deaths') },
  isLimited: values.limits,
  isIcy: values.freezes,
  isBesideOld: values.old,
  hasReconcile: true,
  onProgress({ deaths, stored }) {
    if (deaths % 50 === 0) console.log(`${Math.round(process.uptime())} s: ${stored} writes, ${deaths} deaths`);
  },
};

const library = await makeTempDirectory();
let browser;
let site;
try {
  await bundleLibrary('src', library);
  browser = await launchBrowser(values.browser, { networkEnabled: false });
  site = await openSite(browser, library, chaosSite);
  const { faults, counts } = await runChaos({ ...options, site });
  printTable(
    `${await browser.version()}, seed ${options.seed}${values.limits ? ', with limits and batching' : ''}`,
    Object.entries(counts).map(([what, count]) => ({ what, count })),
  );
  console.log(['', ...faults.slice(0, FAULTS_SHOWN)].join('\n'));
  console.log(`${faults.length} faults in ${Math.round(process.uptime())} s`);
  if (faults.length > 0) process.exitCode = 1;
} finally {
  await site?.close();
  await browser?.close();
  await removeDirectory(library);
}
