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
    const { api, limit, action, onLimit, signal } = stage;
    // #region
    const rule = { persist: true, idempotencyKey: true };
    const throttler = createThrottler({
      storage: indexedDbStorage({ name: 'notes' }),
      user: () => null,
      rules: { [api]: { ...rule, limit } },
    });
    // #endregion
    onLimit((next) => throttler.configure({ [api]: { ...rule, limit: next } }));

    showNotepad(stage, throttler, async (text) => {
      // #region
      const ticket = throttler.enqueue(`${api}/notes`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ text }),
      });
      await ticket.persisted;
      // #endregion
      return ticket;
    });

    const label = (): string => (settings().isOffline ? 'Go online' : 'Go offline');
    const toggle = action(label(), () => changeSettings({ isOffline: !settings().isOffline }));
    onSettings(() => (toggle.textContent = label()), signal);
    // The page's history entry outlasts the reload, and remembers to give the button its focus back.
    const reload = action('Reload the page', () => {
      history.replaceState('reloaded', '');
      location.reload();
    });
    if (history.state === 'reloaded') reload.focus();
    history.replaceState(null, '');

    return throttler;
  },
};
