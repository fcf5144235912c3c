import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { changeSettings, onSettings, settings } from '../page/settings.js';
import { showNotepad } from './notepad.js';
import type { Scene } from './scene.js';

export const offline: Scene = {
  id: 'offline',
  name: 'Offline',
  title: 'Notes written offline survive a reload',
  summary: 'Go offline, save a few notes and reload the page. Back online, they arrive once each and in order.',
  serviceName: () => `notes-${settings().visitor}`,
  start(stage) {
    const { api, limit, action, signal } = stage;
    // #region
    const throttler = createThrottler({
      storage: indexedDbStorage({ name: 'notes' }),
      user: () => null,
      rules: {
        [api]: { limit, persist: true, idempotencyKey: true },
      },
    });
    // #endregion

    showNotepad(stage, throttler, async (text) => {
      // #region
      await throttler.enqueue(`${api}/notes`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ text }),
      }).persisted;
      // #endregion
    });

    const label = (): string => (settings().isOffline ? 'Go online' : 'Go offline');
    const toggle = action(label(), () => changeSettings({ isOffline: !settings().isOffline }));
    onSettings(() => (toggle.textContent = label()), signal);
    action('Reload the page', () => location.reload());

    return throttler;
  },
};
