import { urlBelow } from './endpoint.js';

/**
 * Whether OData can name the request relative to the service root. A leading `/` or `$`, or a colon in the first
 * segment, would be read as a path on the host, another item's result or another host.
 */
export const isODataItem = (root: string, request: Request): boolean =>
  /^(GET|POST|PUT|PATCH|DELETE)$/.test(request.method) && /^\w[^/?:]*([/?]|$)/.test(urlBelow(root, request));
