import { shortenUrl } from './format.js';
import { PHASES, type Phase } from './phases.js';
import { marksOf, stateOf, type Row } from './row.js';

export interface Filter {
  /** Words that must all be found in what is shown of a request. */
  text: string;
  phase?: Phase;
}

/** A pasted URL is shortened as those in the list are. */
const plain = (text: string): string => shortenUrl(text).normalize().toLowerCase();

/** Returns what tells whether the facts of a request, its URL first, have all the words. */
export function searchFor(text: string): (facts: unknown[]) => boolean {
  const words = (text.match(/\S+/g) ?? []).map(plain);
  return (facts) => {
    const withHost = plain(facts.join(' '));
    const withoutHost = withHost.slice(Math.max(0, withHost.indexOf('/')));
    // A number means an id or a status, and not a piece of an address or a port that every row has.
    return words.every((word) => (/^\d+$/.test(word) ? withoutHost : withHost).includes(word));
  };
}

export function matcherFor({ text, phase }: Filter): (row: Row) => boolean {
  const hasWords = searchFor(text);
  function factsOf(row: Row): unknown[] {
    const results = row.spans.map(({ result }) => result);
    return [row.url, row.method, stateOf(row), PHASES[row.phase].label, marksOf(row), ...results];
  }
  return (row) => (!phase || row.phase === phase) && (!text || hasWords(factsOf(row)));
}
