export const isPreflight = ({ method, headers }) => method === 'OPTIONS' && 'access-control-request-method' in headers;

/** Lets any page call with credentials, and read the `exposed` headers. */
export function corsHeaders({ headers }, exposed) {
  return {
    'access-control-allow-origin': headers.origin ?? '*',
    'access-control-allow-credentials': 'true',
    'access-control-expose-headers': exposed.join(', '),
  };
}

export function preflightHeaders(request) {
  return {
    ...corsHeaders(request, []),
    'access-control-allow-methods': request.headers['access-control-request-method'],
    'access-control-allow-headers': request.headers['access-control-request-headers'] ?? '',
    'access-control-max-age': '7200',
  };
}
