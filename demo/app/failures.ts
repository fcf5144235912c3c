import type { PendingWrite } from 'sluice-fetch';
import type { Change, Inspection } from './inspections.js';

export const isFailed = ({ state }: PendingWrite): boolean => state === 'failed';

/** Latest first, so that a row's edits go before the create that they need. */
export async function discardAll(writes: PendingWrite[]): Promise<void> {
  await Promise.all(writes.toReversed().map((write) => write.discard()));
}

const overrides = (later: Change, earlier: Change): boolean =>
  later.type === 'remove' ||
  (earlier.type === 'edit' && Object.keys(earlier.fields!).every((name) => name in later.fields!));

/** `saved` is the server's row with the create's key, if it has one. */
function settleCreate(
  create: PendingWrite,
  later: PendingWrite[],
  saved: Inspection | undefined,
): Promise<void> | void {
  if (saved) return create.resolve(Response.json(saved));
  // It may still arrive, so only its author can say what is to happen.
  if (create.mayHaveRun) return undefined;
  if (later.some(({ meta }) => meta!.type === 'remove')) return discardAll([create, ...later]);
  const meta = create.meta!;
  const title = later.findLast((edit) => edit.meta!.fields?.title)?.meta!.fields!.title;
  if (!title || title === meta.fields!.title) return undefined;
  const fields = { ...meta.fields, title };
  return create.retry({ body: JSON.stringify(fields), meta: { ...meta, fields } });
}

/** Settles each failed write that a later change, or the server's list, has answered already. */
export function settleFailures(writes: PendingWrite[], savedRows: Inspection[]): void {
  for (const write of writes.filter(isFailed)) {
    const change = write.meta!;
    const later = writes.slice(writes.indexOf(write) + 1).filter(({ meta }) => meta!.key === change.key);
    const saved = savedRows.find(({ key }) => key === change.key);
    if (change.type === 'add') void settleCreate(write, later, saved);
    else if (later.some(({ meta }) => overrides(meta!, change))) void write.discard();
  }
}
