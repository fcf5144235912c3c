import { parseKey } from '../core/rule-key.js';
import { placeOf } from '../http/address.js';

/** The place that a member's `url` narrows it to; `''` for everywhere. */
export function placeFor(url: string | URL = '*'): string {
  const [, address] = parseKey(url);
  return address ? placeOf(address) : '';
}
