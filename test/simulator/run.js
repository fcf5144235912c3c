// The long simulator run: npm run simulate -- [--seeds 1000] [--seed 1] [--mode unconfigured,limits] [--trace] [--library DIRECTORY]
import { setMaxListeners } from 'node:events';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { bundleLibrary } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { printTable } from '../support/table.js';
import { createFigures } from './figures.js';
import { modes } from './modes.js';
import { simulate } from './simulate.js';

const VISITS_SHOWN = 8;

const { values } = parseArgs({
  options: {
    seeds: { type: 'string' },
    seed: { type: 'string' },
    mode: { type: 'string', default: Object.keys(modes).join(',') },
    trace: { type: 'boolean', default: false },
    library: { type: 'string' },
  },
});

function count(name, otherwise) {
  if (values[name] === undefined) return otherwise;
  if (/^[1-9]\d*$/.test(values[name])) return Number(values[name]);
  throw new Error(`--${name} must be a whole number above 0, but was "${values[name]}".`);
}

function modeNamed(name) {
  if (Object.hasOwn(modes, name)) return [name, modes[name]];
  throw new Error(`--mode must list some of ${Object.keys(modes).join(', ')}, but had "${name}".`);
}

async function load(directory, serverEntry) {
  const from = (file) => import(pathToFileURL(join(directory, file)));
  return { ...(await from('index.js')), ...(await from(serverEntry)) };
}

async function loadSource() {
  const directory = await makeTempDirectory();
  try {
    await bundleLibrary('src', directory);
    return await load(directory, 'server.js');
  } finally {
    await removeDirectory(directory);
  }
}

function printTrace(title, { outcomes, attempts }) {
  const describe = ({ sentAt, endedAt, status, error, isBulk, ran }) =>
    `${sentAt}-${endedAt} ${error ? 'error' : status}${isBulk ? ' bulk' : ''}${ran ? ' ran' : ''}`;
  console.log(`\n${title}`);
  for (const { call, calledAt, endedAt, status, error, attempts: own } of outcomes) {
    const sent = own.map(describe).join(', ');
    console.log(`${call.id} ${call.method} ${call.url} ${calledAt}-${endedAt} ${status ?? error} [${sent}]`);
  }
  for (const attempt of attempts.filter(({ call }) => !call)) console.log(attempt.request.url, describe(attempt));
}

// Many listeners on one signal are no leak, and browsers do not warn of them.
setMaxListeners(Infinity);

const first = count('seed', 1);
const seeds = count('seeds', values.seed ? 1 : 1000);
const chosen = Object.fromEntries(values.mode.split(',').map(modeNamed));
const sluice = await (values.library ? load(resolve(values.library), 'server/index.js') : loadSource());
const figures = Object.fromEntries(Object.keys(chosen).map((mode) => [mode, createFigures()]));
const broken = new Map();

for (let seed = first; seed < first + seeds; seed++) {
  for (const { mode, record, plain, violations } of await simulate(sluice, seed, chosen)) {
    const title = `seed ${seed} (${[record.trouble.name, record.survival].filter(Boolean).join('; ')})`;
    figures[mode].add(record, plain);
    if (values.trace) printTrace(`${mode}, ${title}`, record);
    for (const guarantee of new Set(violations.map((violation) => violation.guarantee))) {
      const heading = `${mode}: ${guarantee}`;
      const { what } = violations.find((violation) => violation.guarantee === guarantee);
      broken.set(heading, [...(broken.get(heading) ?? []), `${title}: ${what}`]);
    }
  }
}

for (const [mode, { rows }] of Object.entries(figures)) printTable(`${mode}, ${seeds} seeds`, rows());
for (const [heading, visits] of broken) {
  console.log([`\n${heading}, broken in ${visits.length} visits`, ...visits.slice(0, VISITS_SHOWN)].join('\n  '));
}
const { user, system } = process.cpuUsage();
console.log(`\n${[...broken.values()].flat().length} violations in ${Math.round((user + system) / 1e6)} s of CPU time`);
if (broken.size > 0) process.exitCode = 1;
