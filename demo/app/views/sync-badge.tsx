import { onlineManager } from '@tanstack/react-query';
import { useSyncExternalStore, type ReactNode } from 'react';
import { useQueueStatus } from 'sluice-fetch/react';
import { throttler } from '../sync.js';

export function SyncBadge({ listError }: { listError: Error | null }): ReactNode {
  const { stored, failed, blockedBy } = useQueueStatus(throttler, '/api/inspections');
  const hasNetwork = useSyncExternalStore(onlineManager.subscribe, () => navigator.onLine);
  const isOffline = !hasNetwork || blockedBy === 'offline' || listError instanceof TypeError;
  const text = [isOffline && 'Offline', stored && `${stored} to send`, failed && `${failed} not saved`]
    .filter(Boolean)
    .join(' · ');
  const tone = failed ? 'bad' : isOffline || listError || blockedBy === 'auth' ? 'waiting' : stored ? 'busy' : 'good';
  return <output className={`badge ${tone}`}>{text || (listError ? 'Not up to date' : 'All saved')}</output>;
}
