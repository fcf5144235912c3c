import type { BulkCall } from './calls.js';
import { matcherFor, type Filter } from './filter.js';
import type { Row } from './row.js';

/** The heading of the requests that shared a bulk call. */
export interface Group {
  call: BulkCall;
  /** Those that are listed: not the ones that were filtered out, forgotten or sent again. */
  members: Row[];
}

/** One line of the waterfall. */
export type Line = Row | Group;

export const isGroup = (line: Line): line is Group => 'members' in line;

/** What stays the same when the lines are worked out again. */
export const keyOf = (line: Line): Row | BulkCall => (isGroup(line) ? line.call : line);

/** The rows that pass the filter: those that have left, with each bulk call's together, and then the rest by priority. */
export function linesOf(rows: Iterable<Row>, filter: Filter, folded: ReadonlySet<BulkCall>): Line[] {
  const matches = matcherFor(filter);
  const groups = new Map<BulkCall, Group>();
  const lines: Line[] = [];
  const unsent: Row[] = [];

  for (const row of rows) {
    if (!matches(row)) continue;
    const { call } = row;
    if (!row.hasLeft) unsent.push(row);
    else if (!call) lines.push(row);
    else if (groups.has(call)) groups.get(call)!.members.push(row);
    else lines.push(groups.set(call, { call, members: [row] }).get(call)!);
  }
  return lines
    .flatMap((line) => (isGroup(line) && !folded.has(line.call) ? [line, ...line.members] : line))
    .concat(unsent.sort((a, b) => b.priority - a.priority));
}
