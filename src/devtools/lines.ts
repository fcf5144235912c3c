import { PHASES, type Phase } from './phases.js';
import type { Row } from './row.js';

/** The heading of the requests that shared a bulk call. */
export interface Group {
  batch: number;
  members: Row[];
}

/** One line of the waterfall. */
export type Line = Row | Group;

export interface Filter {
  /** Words that must all be found in a request's method, URL, status or marks. */
  text: string;
  phase?: Phase;
}

export const isGroup = (line: Line): line is Group => 'members' in line;

/** What stays the same when the lines are worked out again. */
export const keyOf = (line: Line): Row | number => (isGroup(line) ? line.batch : line);

export const markOf = (row: Row): string => (row.isRestored ? 'restored' : row.isStored ? 'stored' : '');

/** The rows that pass the filter: those that have left, with each bulk call's together, and then those still to go. */
export function linesOf(rows: Iterable<Row>, { text, phase }: Filter, folded: ReadonlySet<number>): Line[] {
  const words = text.toLowerCase().match(/\S+/g) ?? [];
  const groups = new Map<number, Group>();
  const lines: Line[] = [];
  const unsent: Row[] = [];

  function hasWords(row: Row): boolean {
    const all = `${row.method} ${row.url} ${row.result ?? ''} ${PHASES[row.phase].label} ${markOf(row)}`.toLowerCase();
    return words.every((word) => all.includes(word));
  }

  for (const row of rows) {
    if ((phase && row.phase !== phase) || (words.length && !hasWords(row))) continue;
    const { batch } = row;
    if (!row.hasLeft) unsent.push(row);
    else if (batch === undefined) lines.push(row);
    else if (groups.has(batch)) groups.get(batch)!.members.push(row);
    else lines.push(groups.set(batch, { batch, members: [row] }).get(batch)!);
  }
  return lines
    .flatMap((line) => (isGroup(line) && !folded.has(line.batch) ? [line, ...line.members] : line))
    .concat(unsent);
}
