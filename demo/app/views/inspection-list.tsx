import type { ReactNode } from 'react';
import type { Synced } from '../inspections.js';
import { save, throttler } from '../sync.js';
import { Row } from './row.js';
import { TitleForm } from './title-form.js';

export function add(title: string): void {
  const key = throttler.tempId();
  save('POST', '', { type: 'add', key, fields: { key, title } });
}

export function InspectionList({ list, writes, rows }: Synced): ReactNode {
  const hasLoaded = list.data.since > 0;
  const unsaved = writes.filter(({ state }) => state !== 'done');
  return (
    <section className="card">
      <TitleForm label="What needs inspecting?" action="Add" onSubmit={add} />
      {list.error && (
        <div className="stale" role="status">
          <p>
            {hasLoaded ? 'The list could not be refreshed, and may be out of date.' : 'The list could not be loaded.'}
          </p>
          <button onClick={() => list.refetch()}>Try again</button>
        </div>
      )}
      <ul className="rows">
        {rows.map((row) => (
          <Row key={row.key} row={row} unsaved={unsaved.filter(({ meta }) => meta!.key === row.key)} />
        ))}
      </ul>
      {!rows.length && list.isSuccess && <p className="empty">{hasLoaded ? 'Nothing to inspect yet.' : 'Loading…'}</p>}
    </section>
  );
}
