import { useQuery, useQueryClient } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { PendingWrite } from 'sluice-fetch';
import { discardAll } from '../failures.js';
import type { Inspection } from '../inspections.js';
import { ConfirmButton } from './confirm-button.js';

const VERBS = { add: 'added', edit: 'changed', remove: 'deleted' };

/** `failed` are one row's failed writes. The first is explained, and a create takes the others along. */
export function Failure({ failed }: { failed: PendingWrite[] }): ReactNode {
  const write = failed[0]!;
  const queryClient = useQueryClient();
  const { data: reply } = useQuery({
    queryKey: ['failure', write.id, write.meta],
    queryFn: async () => (await write.response())?.text() ?? 'It could not be sent.',
    gcTime: 0,
  });
  const { type } = write.meta!;
  return (
    <div className="failure">
      <p>
        {write.mayHaveRun
          ? `It may have been ${VERBS[type]}: the server did not say.`
          : `Not ${VERBS[type]}. ${reply ?? ''}`}
      </p>
      {/* An edit only sets values, so it is harmless to send again. A create is looked for first. */}
      {write.mayHaveRun && type === 'add' && (
        <button onClick={() => queryClient.invalidateQueries()}>Check the server</button>
      )}
      <button onClick={() => write.retry()}>Send again</button>
      <ConfirmButton
        label="Discard"
        question={write.mayHaveRun ? 'Discard? That undoes nothing' : 'Discard for good?'}
        onConfirm={() => discardAll(type === 'add' ? failed : [write])}
      />
    </div>
  );
}

export function FailureSummary({ failed, rows }: { failed: PendingWrite[]; rows: Inspection[] }): ReactNode {
  if (!failed.length) return null;
  const unlisted = failed.filter(({ meta }) => !rows.some(({ key }) => key === meta!.key)).length;
  return (
    <section className="card notice bad" role="alert">
      <p>
        {failed.length === 1 ? '1 change needs' : `${failed.length} changes need`} your attention.
        {unlisted > 0 && ` For inspections that are gone: ${unlisted}.`}
      </p>
      {unlisted < failed.length && (
        <button onClick={() => document.querySelector<HTMLElement>('.failure button')?.focus()}>Show</button>
      )}
      <ConfirmButton label="Discard all" question="Discard all for good?" onConfirm={() => discardAll(failed)} />
    </section>
  );
}
