import type { Job } from '../../core/model.js';
import { isHtml } from '../../http/header-values.js';

const ENOUGH_BYTES = 1024;
const DOCUMENT = /<(!doctype\s+html|html|head|body)[\s>]/i;

/**
 * Whether a reply is a page in the API's place: a redirect that cannot be followed, or a whole document that was not
 * asked for. `body` is missing if it was too long or too slow, which is no proof of delivery either.
 */
export function isSignInPage({ request }: Job, response: Response, body: ArrayBuffer | undefined): boolean {
  const { type, ok, redirected, status } = response;
  if (type === 'opaqueredirect') return true;
  // A 302 keeps any method but POST, which a sign-in page then has no route for.
  const isMisdirected = redirected && (status === 404 || status === 405);
  if (!(ok || isMisdirected) || !isHtml(response)) return false;
  if (/text\/html/i.test(request.init?.headers?.get('accept') ?? '')) return false;
  return !body || DOCUMENT.test(new TextDecoder().decode(body.slice(0, ENOUGH_BYTES)));
}
