import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeTempDirectory, removeDirectory, sendNotFound } from './files.js';
import { requireProgram } from './programs.js';
import { serve } from './serve.js';

const renderConfig = (port, http, server) => `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join('\n')}
  ${http}
  server {
    listen 127.0.0.1:${port};
    ${server}
  }
}`;

/** Runs the installed nginx on loopback, with these directives in its `http` and `server` blocks. */
export async function startNginx({ http = '', server = '' }) {
  const program = requireProgram('nginx');
  const { origin, port, close: releasePort } = await serve(sendNotFound);
  await releasePort();
  const directory = await makeTempDirectory();
  await writeFile(join(directory, 'nginx.conf'), renderConfig(port, http, server));

  const child = spawn(program, ['-p', directory, '-c', 'nginx.conf', '-e', 'stderr']);
  const exited = once(child, 'exit');
  const log = text(child.stderr);
  async function close() {
    child.kill();
    await exited;
    await removeDirectory(directory);
  }

  // nginx writes this file once it is listening.
  while (!existsSync(join(directory, 'nginx.pid'))) {
    if (child.exitCode !== null || child.signalCode !== null) {
      await close();
      throw new Error(`nginx did not start: ${await log}`);
    }
    await sleep(10);
  }
  return { origin, port, close };
}
