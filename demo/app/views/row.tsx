import { useState, type ReactNode } from 'react';
import type { PendingWrite } from 'sluice-fetch';
import { isFailed } from '../failures.js';
import type { Inspection } from '../inspections.js';
import { save } from '../sync.js';
import { ConfirmButton } from './confirm-button.js';
import { Failure } from './failures.js';
import { PhotoButton, previewOf, Thumbnail } from './photo.js';
import { TitleForm } from './title-form.js';

function statusOf(unsaved: PendingWrite[]): [tone: string, text: string] {
  const failed = unsaved.find(isFailed);
  if (failed) return ['bad', failed.mayHaveRun ? 'May not be saved' : 'Not saved'];
  return unsaved.length ? ['unsent', 'Not sent yet'] : ['', 'Saved'];
}

export function Row({ row, unsaved }: { row: Inspection; unsaved: PendingWrite[] }): ReactNode {
  const { id, key, title, isDone = false, photo } = row;
  const [mode, setMode] = useState<'shown' | 'editing' | 'edited'>('shown');
  const failed = unsaved.filter(isFailed);
  const [tone, status] = statusOf(unsaved);
  const upload = unsaved.find(({ state, progress }) => state === 'running' && progress)?.progress;

  const edit = (fields: Partial<Inspection>): void => save('PATCH', `/${id}`, { type: 'edit', key, fields });
  const remove = (): void => save('DELETE', `/${id}`, { type: 'remove', key });

  async function attach(file: File): Promise<void> {
    save('PUT', `/${id}/photo`, { type: 'edit', key, fields: { photo: { preview: await previewOf(file) } } }, file);
  }

  if (mode === 'editing') {
    const rename = (text: string): void => {
      if (text !== title) edit({ title: text });
      setMode('edited');
    };
    return (
      <li>
        <TitleForm label="Title" action="Save" initial={title} onSubmit={rename} onCancel={() => setMode('edited')} />
      </li>
    );
  }

  return (
    <li>
      <input
        type="checkbox"
        aria-label={`${title} is done`}
        checked={isDone}
        onChange={() => edit({ isDone: !isDone })}
      />
      <div className="about">
        <span className="title">{title}</span>
        <small className={tone}>
          {status}
          {typeof id === 'number' && ` · No. ${id}`}
        </small>
        {upload && <progress aria-label="Upload" value={upload.loaded} max={upload.total} />}
      </div>
      {photo && <Thumbnail {...photo} />}
      <div className="actions">
        <button className="quiet" autoFocus={mode === 'edited'} onClick={() => setMode('editing')}>
          Edit
        </button>
        <PhotoButton onPick={attach} />
        <ConfirmButton label="Delete" question="Delete for good?" onConfirm={remove} />
      </div>
      {failed.length > 0 && <Failure failed={failed} />}
    </li>
  );
}
