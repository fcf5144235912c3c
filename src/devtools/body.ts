import { unwatched } from '../utils/unwatched.js';
import { formatCount, MAX_TEXT } from './format.js';
import type { Mask } from './mask.js';

/** The types in which the mask can find credentials. */
const READABLE_TYPE = /^(text\/plain|application\/x-www-form-urlencoded|[^;]*[/+]json)\s*(;|$)/i;

/** The start of a stored body, or else its size. `undefined` if it is empty. */
export async function describeBody(message: Request | Response, mask: Mask): Promise<string | undefined> {
  const body = await unwatched(message.clone().arrayBuffer());
  if (!body) return 'Not stored: it was too large, or did not arrive whole';
  if (!body.byteLength) return undefined;
  const type = message.headers.get('content-type') ?? 'an unknown type';
  const size = `${formatCount(body.byteLength)} bytes`;
  if (!READABLE_TYPE.test(type)) return `${size} of ${type}`;
  const start = new TextDecoder().decode(body.slice(0, MAX_TEXT));
  return mask.text(start) + (body.byteLength > MAX_TEXT ? `… (${size})` : '');
}
