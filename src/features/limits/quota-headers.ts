import { decodeSfList, type SfItem } from '@svta/cml-structured-field-values';
import { isBelievable, isDuration, numberIn, waitIn } from '../../http/header-values.js';
import { orUndefined } from '../../utils/or-undefined.js';

/** What a reply says is left of one quota. */
export interface Reading {
  /** Tells it from the server's other quotas: its name, size, resource and bucket. */
  id: string;
  /** In requests like the one that was answered. */
  remaining: number;
  /** Milliseconds until there is more. */
  resetIn: number;
}

const DEFAULT_RESET = 1000;
const LONGEST_UNCHECKED_RESET = 60_000;
// A `Beta-` header only tells what would have happened.
const REMAINING = /^(?!(x-)?beta-).*rate-?limit.*-remaining/;

/** A malformed field has none. */
const membersOf = (field: string | null): SfItem[] => orUndefined(() => decodeSfList(field ?? '') as SfItem[]) ?? [];

/** A name may be a quoted string or a bare token. */
const nameOf = ({ value }: SfItem): string => String(typeof value === 'symbol' ? value.description : value);

const numberOf = (parameter: unknown): number => (typeof parameter === 'number' ? parameter : NaN);

/** The IETF's `RateLimit` field, in any of its drafts. */
function standardReadings(field: string, headers: Headers): Reading[] {
  // Draft 7's dictionary has the grammar of one member's parameters, but for its commas.
  const members = membersOf(/^\w+=/.test(field) ? `quota;${field.replaceAll(',', ';')}` : field);
  const policies = membersOf(headers.get('ratelimit-policy'));
  return members.map((member) => {
    const { params = {} } = member;
    const policy = policies.find((each) => nameOf(each) === nameOf(member));
    return {
      id: `${nameOf(member)} ${numberOf(policy?.params?.q ?? params.limit)}`,
      remaining: Math.floor(numberOf(params.r ?? params.a ?? params.remaining) / (numberOf(params.c) || 1)),
      resetIn: numberOf(params.t ?? params.w ?? params.reset ?? 1) * 1000,
    };
  });
}

/** A header with `remaining` in its name, and those that differ from it in that word. */
function vendorReading(name: string, headers: Headers, cost: number): Reading {
  const sibling = (word: string): string | null => headers.get(name.replace('remaining', word));
  const left = numberIn(headers.get(name));
  const size = numberIn(sibling('limit'));
  const each = name.includes('token') ? cost || 1 : 1;
  const reset = sibling('reset-after') ?? sibling('reset') ?? sibling('interval-seconds');
  // With a suffix and no reset it may count anything, such as Dataverse's seconds of work.
  let resetIn = name.endsWith('remaining') ? DEFAULT_RESET : NaN;
  if (reset) {
    resetIn = waitIn(reset, headers, LONGEST_UNCHECKED_RESET);
    // OpenAI and Anthropic give the time until the quota is full, and one request's share comes back much sooner.
    if (isDuration(reset) || name.startsWith('anthropic')) resetIn *= Math.min(1, each / (size - left)) || 1;
    // Bluesky rounds its epoch down.
    if (name === 'ratelimit-remaining' && numberIn(reset) >= 1e9) resetIn += 1000;
  }
  return {
    id: `${name} ${size} ${sibling('resource')} ${sibling('bucket')}`,
    remaining: Math.floor(left / each),
    resetIn,
  };
}

/** Shopify's `32/40`. */
function usedOfSize(name: string, value: string): Reading {
  const [used = NaN, size = NaN] = value.split('/').map(numberIn);
  return { id: `${name} ${size}`, remaining: Math.floor(size - used), resetIn: DEFAULT_RESET };
}

/** `cost` is that of the request that was answered. Malformed and absurd values are left out. */
export function readQuotas(headers: Headers, cost: number): Reading[] {
  const readings: Reading[] = [];
  // In Chromium `forEach` takes seven times as long, which is more than all the scheduling.
  // In a Firefox content script `keys()` gives an iterator that is not itself iterable.
  for (const name of { [Symbol.iterator]: () => headers.keys() }) {
    if (!name.includes('limit')) continue;
    if (name === 'ratelimit') readings.push(...standardReadings(headers.get(name)!, headers));
    else if (REMAINING.test(name)) readings.push(vendorReading(name, headers, cost));
    else if (name.endsWith('api-call-limit')) readings.push(usedOfSize(name, headers.get(name)!));
  }
  const sane = readings.filter(
    ({ remaining, resetIn }) => remaining >= 0 && remaining < Infinity && isBelievable(resetIn),
  );
  // One quota is often told twice, as the standard has it and the old way, which rounds the reset further up.
  // Obeying both takes a tenth to a half longer.
  const isRepeat = ({ id, remaining }: Reading): boolean =>
    id.startsWith('x-') &&
    sane.some((other) => !other.id.includes('remaining') && other.id !== id && other.remaining === remaining);
  return sane.filter((reading) => !isRepeat(reading));
}
