import type { IncomingMessage, ServerResponse } from 'node:http';
import { faultIn, type Conditions } from './contract.js';
import { problem, readJson, send, type Reply } from './http.js';
import type { Clock } from './limiter.js';
import { createService, type Service } from './service.js';

type Middleware = (request: IncomingMessage, response: ServerResponse, next: () => void) => void;

const ROUTE = /^\/(v1|control)\/([^/?]*)\/?([^?]*)/;
const MAX_SERVICES = 200;

/**
 * `/v1/NAME/…` is the service of that name, made on first use. `/control/NAME` is outside its limit:
 * GET reads its report, and PUT sets its conditions.
 */
export function createApi(clock: Clock = performance): Middleware {
  const services = new Map<string, Service>();

  /** Keeps the services in order of last use, and drops the one that has been idle longest. */
  function serviceNamed(name: string): Service {
    const service = services.get(name) ?? createService(name.startsWith('silent-'), clock);
    services.delete(name);
    services.set(name, service);
    if (services.size > MAX_SERVICES) services.delete(services.keys().next().value!);
    return service;
  }

  async function answer(request: IncomingMessage, [, area, name = '', url = '']: string[]): Promise<Reply> {
    const { method = 'GET', headers } = request;
    if (!/^[a-z\d-]{1,40}$/.test(name)) return problem(400, 'A name must be 1 to 40 small letters, digits or dashes.');
    const { body, refusal } = await readJson(request);
    if (refusal) return refusal;
    const service = serviceNamed(name);
    if (area === 'v1') return service.call({ method, url, headers, body });
    if (method === 'PUT') {
      const fault = faultIn(body);
      if (fault) return problem(400, fault);
      service.configure(body as Conditions);
    } else if (method !== 'GET') return { ...problem(405, 'Use GET or PUT.'), headers: { allow: 'GET, PUT' } };
    return { status: 200, body: service.report() };
  }

  return (request, response, next) => {
    const route = ROUTE.exec(request.url ?? '');
    if (!route) return next();
    answer(request, route).then(
      (reply) => send(response, reply),
      // The client went away in the middle of its body.
      () => response.destroy(),
    );
  };
}
