import { useQueryClient } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { throttler } from '../sync.js';
import { add } from './inspection-list.js';

const hasOfflineCookie = (): boolean => document.cookie.includes('inspections-offline=true');

function addMany(): void {
  const round = new Date().toLocaleTimeString();
  for (let room = 1; room <= 60; room++) add(`Room ${room}, round of ${round}`);
}

/** Switches that make trouble for this browser on the demo's server. A real app has no use for them. */
export function TryIt(): ReactNode {
  const queryClient = useQueryClient();
  const [isOffline, setIsOffline] = useState(hasOfflineCookie);

  function toggleOffline(): void {
    document.cookie = `inspections-offline=${!isOffline}; path=/`;
    setIsOffline(!isOffline);
    throttler.retryNow();
    void queryClient.invalidateQueries();
  }

  async function endSession(): Promise<void> {
    await fetch('/api/session', { method: 'DELETE' });
    await queryClient.invalidateQueries();
  }

  return (
    <footer>
      <h2>Try it</h2>
      <p>
        Go offline, make changes, reload, and open a second tab. Two inspections with one title are refused, and a
        session lasts five minutes.
      </p>
      <div>
        <button onClick={toggleOffline}>{isOffline ? 'Go online' : 'Go offline'}</button>
        {throttler.user() && <button onClick={addMany}>Add 60</button>}
        {throttler.user() && !isOffline && <button onClick={endSession}>End the session</button>}
      </div>
      <a href="../">About sluice-fetch</a>
    </footer>
  );
}
