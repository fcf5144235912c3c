import type { Job } from '../../../core/model.js';
import { isWrite } from '../../../core/safety.js';
import { cloneOf } from '../../../http/clone.js';
import { unwatched } from '../../../utils/unwatched.js';
import { isHtml } from './rule.js';

const ENOUGH_TEXT = 1024;
const READ_TIMEOUT = 5000;
const DOCUMENT = /<(!doctype\s+html|html|head|body)[\s>]/i;

/** Whether a reply could be a page in the API's place, as far as its headers tell. */
export function mayBeSignInPage(job: Job, response: Response): boolean {
  // A read may well be for a page or a redirect, and nothing is lost by handing that over.
  if (!isWrite(job)) return false;
  if (response.type === 'opaqueredirect') return true;
  // A 302 keeps any method but POST, which a sign-in page then has no route for.
  const isMisdirected = response.redirected && (response.status === 404 || response.status === 405);
  return (
    (response.ok || isMisdirected) &&
    isHtml(response) &&
    !/text\/html/i.test(job.request.init?.headers?.get('accept') ?? '')
  );
}

/** Such a reply is one if it is a redirect that cannot be followed, or a whole document and not a snippet. */
export async function isSignInPage(response: Response): Promise<boolean> {
  if (response.type === 'opaqueredirect') return true;
  const signal = AbortSignal.timeout(READ_TIMEOUT);
  const reader = cloneOf(response).body?.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  let text = '';
  while (reader && text.length < ENOUGH_TEXT) {
    const chunk = await unwatched(reader.read());
    // What cannot be read is no proof of delivery.
    if (!chunk) return true;
    if (chunk.done) break;
    text += chunk.value;
  }
  if (reader) void unwatched(reader.cancel());
  return DOCUMENT.test(text.slice(0, ENOUGH_TEXT));
}
