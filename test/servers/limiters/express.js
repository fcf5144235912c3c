import cors from 'cors';
import express from 'express';
import { rateLimit } from 'express-rate-limit';

/**
 * An Express app behind express-rate-limit, and its log of `{ method, status, time }`. `headers` are the limiter's
 * options for them. With `limiterFirst` it is mounted ahead of CORS, so it counts preflights and a page cannot read
 * its refusals.
 */
export function expressLimiter({ requests, per }, { headers, expose = true, limiterFirst = false } = {}) {
  const calls = [];
  const limiter = rateLimit({ limit: requests, windowMs: per, ...headers });
  const allowPages = cors({ exposedHeaders: expose ? '*' : [] });
  const app = express()
    .use(({ method }, response, next) => {
      const time = performance.now();
      response.set('cache-control', 'no-store');
      response.on('finish', () => calls.push({ method, time, status: response.statusCode }));
      next();
    })
    .use(limiterFirst ? [limiter, allowPages] : [allowPages, limiter])
    .use((_request, response) => response.json({}));
  return { listener: app, calls };
}
