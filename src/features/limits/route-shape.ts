import type { Endpoint } from '../../core/model.js';

/** Names with a digit, such as `v2`, `oauth2` and `2fa`. */
const NAME = /^(v\d+|[a-z]+\d[a-z]*|\d[a-z]+)$/;

/** A route with `*` for its ids: every segment that has a digit and is no name. */
export const withoutIds = ({ method, path }: Endpoint): Endpoint => ({
  method,
  path: path.replace(/[^/]+/g, (segment) => (/\d/.test(segment) && !NAME.test(segment) ? '*' : segment)),
});
