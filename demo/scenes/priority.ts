import { createThrottler } from 'sluice-fetch';
import { randomName } from '../page/settings.js';
import { burst, secondsSince } from './burst.js';
import type { Scene } from './scene.js';

export const priority: Scene = {
  id: 'priority',
  name: 'Priority',
  title: 'An urgent request overtakes the backlog',
  summary:
    'Fill the queue with thumbnails, then check out. The checkout takes the next free slot, however long the line is.',
  serviceName: () => randomName(),
  start({ api, limit, action, say }) {
    // #region
    const throttler = createThrottler({
      rules: { [api]: { limit } },
    });
    // #endregion

    action('Load 80 thumbnails', async () => {
      say('Now check out, while they wait.');
      await burst(80, (id) => {
        // #region
        const reply = throttler.fetch(`${api}/thumbnails/${id}`);
        // #endregion
        return reply;
      });
    });

    action('Check out', async () => {
      const start = performance.now();
      // #region
      const urgent = throttler.fetch(`${api}/checkout`, {
        priority: 'high',
      });
      // #endregion
      const response = await urgent;
      const { waiting } = throttler.status();
      const company = waiting ? `ahead of ${waiting} thumbnails` : 'with nothing to overtake';
      say(`Checkout: ${response.status} in ${secondsSince(start)}, ${company}.`);
    });

    return throttler;
  },
};
