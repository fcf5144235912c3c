// Runs a Hono app on Bun, Deno or workerd, on loopback. The programs come from their makers' npm packages.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { projectRoot, sendNotFound } from '../../support/files.js';
import { serve } from '../../support/serve.js';

const installed = (...path) => join(projectRoot, 'node_modules', ...path);

/** The program in this platform's package. Bun's install script, where it has run, moves it into `bun` itself. */
function programOf(name, path) {
  const { optionalDependencies } = JSON.parse(readFileSync(installed(name, 'package.json')));
  const places = Object.keys(optionalDependencies).map((platform) => installed(platform, path));
  return [...places, installed(name, `${path}.exe`)].find(existsSync);
}

const workerdConfig = (port) => `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [(name = "app", worker = (
    compatibilityDate = "2026-01-01",
    modules = [(name = "main.js", esModule = embed "main.js"), (name = "modules.js", esModule = embed "modules.js")],
  ))],
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "app")],
);`;

const runtimes = {
  Bun: (port) => ({
    command: [programOf('bun', 'bin/bun'), '--no-install', 'main.js'],
    ending: `Bun.serve({ hostname: '127.0.0.1', port: ${port}, fetch: app.fetch });`,
  }),
  Deno: (port) => ({
    command: [programOf('deno', 'deno'), 'run', '--no-remote', `--allow-net=127.0.0.1:${port}`, 'main.js'],
    ending: `Deno.serve({ hostname: '127.0.0.1', port: ${port} }, app.fetch);`,
  }),
  workerd: (port) => ({
    command: [programOf('workerd', 'bin/workerd'), 'serve', 'config.capnp'],
    ending: 'export default app;',
    files: { 'config.capnp': workerdConfig(port) },
  }),
};

/** Serves the `app` that `code` makes, from a directory that has its `modules.js`. Gives the origin. */
export async function startOn(runtime, directory, code) {
  const { origin, port, close: releasePort } = await serve(sendNotFound);
  await releasePort();
  const { command, ending, files } = runtimes[runtime](port);
  for (const [name, content] of Object.entries({ ...files, 'main.js': `${code}\n${ending}` })) {
    await writeFile(join(directory, name), content);
  }
  const env = { HOME: directory, DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };
  const child = spawn(command[0], command.slice(1), { cwd: directory, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const ended = Promise.all([text(child.stderr), once(child, 'exit')]);
  onTestFinished(() => child.kill('SIGKILL') && ended);
  await Promise.race([
    expect.poll(async () => (await fetch(origin)).status, { timeout: 20_000 }).toBe(404),
    ended.then(([log]) => Promise.reject(new Error(`${runtime} ended: ${log}`))),
  ]);
  return origin;
}
