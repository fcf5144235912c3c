import cors from '@fastify/cors';
import rateLimit from '@fastify/rate-limit';
import fastify from 'fastify';

/** A Fastify app behind @fastify/rate-limit, and its log of `{ method, status }`. `options` are the limiter's. */
export async function fastifyLimiter({ requests, per }, options) {
  const calls = [];
  const app = fastify();
  await app.register(cors, { exposedHeaders: '*' });
  await app.register(rateLimit, { max: requests, timeWindow: per, ...options });
  app.addHook('onResponse', async ({ method }, { statusCode }) => void calls.push({ method, status: statusCode }));
  app.get('/*', async () => ({}));
  await app.ready();
  return { listener: app.routing, calls };
}
