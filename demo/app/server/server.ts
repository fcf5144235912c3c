import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { getConnInfo } from '@hono/node-server/conninfo';
import { Hono } from 'hono';
import { rateLimiter } from 'hono-rate-limiter';
import { batchHandler } from 'sluice-fetch/server';
import { idempotency } from './idempotency.js';
import { inspections } from './inspections.js';
import { createSessions, type SignedIn } from './sessions.js';

export type Middleware = (request: IncomingMessage, response: ServerResponse, next: () => void) => void;

/** Serves `/api`. It hangs up on a browser whose Go offline button has been pressed. */
export function createServer(): Middleware {
  const sessions = createSessions();

  const api = new Hono<SignedIn>()
    .basePath('/api/inspections')
    .use(sessions.required, idempotency())
    .route('/', inspections());

  const batch = batchHandler(api.fetch);

  // The limiter stands in front of the bulk endpoint, so it counts a whole batch as one request.
  const app = new Hono()
    .use('/api/*', rateLimiter({ limit: 20, windowMs: 2000, keyGenerator: (c) => `${getConnInfo(c).remote.address}` }))
    .route('/api/session', sessions.routes)
    .post('/api/batch', (c) => batch(c.req.raw, c.env))
    .route('/', api);

  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  return (request, response, next) => {
    const path = request.url?.split('?')[0];
    if (path === '/app') response.writeHead(302, { location: '/app/' }).end();
    else if (!path?.startsWith('/api/')) next();
    else if (request.headers.cookie?.includes('inspections-offline=true')) request.socket.destroy();
    else void listener(request, response);
  };
}
