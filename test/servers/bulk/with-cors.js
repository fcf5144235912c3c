import { corsHeaders, isPreflight, preflightHeaders } from '../../support/api/cors.js';
import { serve } from '../../support/serve.js';

/** Serves a bulk server on loopback, open to any page. `calls` lists every request but the preflights. */
export async function serveWithCors(listener) {
  const calls = [];
  const server = await serve((request, response) => {
    if (isPreflight(request)) return response.writeHead(204, preflightHeaders(request)).end();
    response.setHeaders(new Headers(corsHeaders(request, ['*'])));
    calls.push(`${request.method} ${request.url}`);
    return listener(request, response);
  });
  return { ...server, calls };
}
