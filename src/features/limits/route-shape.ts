import type { Endpoint } from '../../core/scope.js';

/** Names with a digit, such as `v2`, `oauth2` and `2fa`. */
const NAME = /^(v\d+|[a-z]+\d[a-z]*|\d[a-z]+)$/;

/** A route with its ids left out: every segment that has a digit and is no name. */
export const withoutIds = ({ method, path }: Endpoint): Endpoint => ({
  method,
  path: path.replace(/[^/]+/g, (segment) => (/\d/.test(segment) && !NAME.test(segment) ? '*' : segment)),
});

export const shapeOf = (endpoint: Endpoint): string => `${endpoint.method} ${withoutIds(endpoint).path}`;
