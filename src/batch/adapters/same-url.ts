import type { RequestHead } from '../../http/capture.js';
import { canShareHeaders } from './shared-headers.js';

/** The URL without its query and any trailing slash. */
export const pathOf = (url: URL): string => url.origin + url.pathname.replace(/\/$/, '');

/** Whether the request is a POST to this very URL that can do without headers of its own. */
export function isPlainPostTo(target: URL, request: RequestHead): boolean {
  const url = new URL(request.url);
  return (
    request.method === 'POST' &&
    pathOf(url) === pathOf(target) &&
    url.search === target.search &&
    canShareHeaders(request)
  );
}
