import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { requireProgram } from './programs.js';

/** Runs django_api.py on loopback, for pages on that origin. */
export async function startDjango(pageOrigin) {
  const child = spawn(requireProgram('django'), [fileURLToPath(new URL('django_api.py', import.meta.url)), pageOrigin]);
  const exited = once(child, 'exit');
  const log = text(child.stderr);
  const [port] = await Promise.race([once(child.stdout, 'data'), exited.then(() => [])]);
  if (!port) throw new Error(`Django did not start: ${await log}`);
  return {
    origin: `http://127.0.0.1:${Number(port)}`,
    async close() {
      child.kill();
      await exited;
    },
  };
}
