import { createThrottler } from 'sluice-fetch';
import { randomName } from '../page/settings.js';
import { burst } from './burst.js';
import type { Scene } from './scene.js';

export const learning: Scene = {
  id: 'learning',
  name: 'Learning',
  title: 'An unknown limit is learned',
  summary:
    'This server refuses with a bare 429, and the throttler has not been told the limit. It finds a pace, and sends again what was refused.',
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
