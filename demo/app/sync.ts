import { useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { createThrottler, indexedDbStorage, pendingWrites, restBatch, tempIds, uploadProgress } from 'sluice-fetch';
import { usePending } from 'sluice-fetch/react';
import { apply, type Change, type List, type Synced } from './inspections.js';

export const throttler = createThrottler({
  use: [pendingWrites, tempIds, uploadProgress],
  storage: indexedDbStorage({ name: 'inspections' }),
  user: () => localStorage.getItem('user'),
  rules: {
    '/api': { limit: { requests: 20, per: 2000 }, batch: restBatch({ endpoint: '/api/batch', countAs: 'one' }) },
    '/api/inspections': { persist: true, idempotencyKey: true },
    'PUT /api/inspections': { batch: false, progress: true, stallTimeout: 20_000 },
  },
});

export function save(method: string, path: string, change: Change, file?: File): void {
  const [body, type] = file ? [file, file.type] : [JSON.stringify(change.fields), 'application/json'];
  const throttle = { meta: { ...change, at: Date.now() }, creates: change.type === 'add' && change.key };
  throttler.enqueue(`/api/inspections${path}`, { method, body, headers: { 'content-type': type }, throttle });
}

export function useInspections(user: string): Synced {
  const list = useQuery({
    queryKey: ['inspections', user],
    async queryFn({ signal }): Promise<List> {
      const since = Date.now();
      const response = await throttler.fetch('/api/inspections', { signal });
      if (!response.ok) throw new Error('The list did not load.', { cause: response.status });
      const loaded = { since, rows: await response.json() };
      localStorage.setItem(`inspections:${user}`, JSON.stringify(loaded));
      return loaded;
    },
    initialData: (): List => JSON.parse(localStorage.getItem(`inspections:${user}`) ?? '{ "since": 0, "rows": [] }'),
  });
  const { data, refetch } = list;
  const writes = usePending(throttler, '/api/inspections', data.since).toSorted((a, b) => a.meta!.at - b.meta!.at);
  const lastDone = writes.findLast(({ state }) => state === 'done')?.id;
  useEffect(() => void (lastDone && refetch()), [lastDone, refetch]);
  return { list, writes, rows: writes.reduce(apply, data.rows) };
}
