import { randomUUID } from 'node:crypto';
import expressPouchDb from 'express-pouchdb';
import memory from 'pouchdb-adapter-memory';
import PouchDb from 'pouchdb-core';
import { serveWithCors } from './with-cors.js';

PouchDb.plugin(memory);

/** express-pouchdb, which speaks CouchDB's protocol, with an empty in-memory database at `/notes`. */
export async function startPouchDb() {
  const InMemory = PouchDb.defaults({ adapter: 'memory', prefix: `${randomUUID()}-` });
  const server = await serveWithCors(expressPouchDb(InMemory, { mode: 'minimumForPouchDB' }));
  await fetch(`${server.origin}/notes`, { method: 'PUT' });
  server.calls.length = 0;
  return server;
}
