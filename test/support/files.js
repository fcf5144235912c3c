import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));

export const makeTempDirectory = () => mkdtemp(join(tmpdir(), 'sluice-fetch-'));

export const removeDirectory = (path) => rm(path, { recursive: true, force: true, maxRetries: 3 });

const contentTypes = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css' };

export function sendText(response, extension, text) {
  response.writeHead(200, { 'content-type': `${contentTypes[extension] ?? 'text/plain'}; charset=utf-8` }).end(text);
}

export const sendNotFound = (_request, response) => response.writeHead(404).end();

/** The URL parser resolves `..`, so the path cannot leave a directory that it is joined to. */
export const pathOf = (request) => new URL(request.url, 'http://localhost').pathname;

export const sendFile = (request, response, path) =>
  readFile(path).then(
    (content) => sendText(response, extname(path), content),
    () => sendNotFound(request, response),
  );

/** A request listener for a built site. */
export const staticFiles = (directory) => (request, response) =>
  sendFile(request, response, join(directory, pathOf(request).replace(/\/$/, '/index.html')));
