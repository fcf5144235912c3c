import jsonServer from 'json-server';
import { serveWithCors } from './with-cors.js';

/** json-server over `data`, such as `{ items: [{ id: 1 }] }`, which stays in memory. */
export const startJsonServer = (data) => serveWithCors(jsonServer.create().use(jsonServer.router(data)));
