import { createThrottler } from 'sluice-fetch';
import { randomName } from '../page/settings.js';
import { burst } from './burst.js';
import type { Scene } from './scene.js';

export const learning: Scene = {
  id: 'learning',
  name: 'Learning',
  title: 'An unknown limit is learned',
  summary:
    'No limit is set, and the server sends a bare 429. The throttler finds a pace, and resends what was refused.',
  serviceName: () => `silent-${randomName()}`,
  start({ api, action, say }) {
    // #region
    // No rules, and no headers to read.
    const throttler = createThrottler();
    // #endregion

    action('Load 80 items', async () => {
      say('Watch the curve settle near the limit.');
      const outcome = await burst(80, (id) => {
        // #region
        const reply = throttler.fetch(`${api}/items/${id}`);
        // #endregion
        return reply;
      });
      say(outcome);
    });

    return throttler;
  },
};
