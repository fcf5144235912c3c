import { createThrottler, odataBatch } from 'sluice-fetch';
import { randomName, settings } from '../page/settings.js';
import { burst } from './burst.js';
import type { Scene } from './scene.js';

const BACKLOG = 200;

export const batching: Scene = {
  id: 'batching',
  name: 'Batching',
  title: 'A backlog turns into bulk calls',
  summary:
    'A lone request goes alone and at once. A backlog shares calls, and each caller still gets its own response.',
  serviceName: () => randomName(),
  start({ api, limit, action, say }) {
    // #region
    const batch = odataBatch({
      endpoint: `${api}/$batch`,
      maxSize: 10,
    });
    const throttler = createThrottler({
      rules: { [api]: { limit, batch } },
    });
    // #endregion

    function load(id: number): Promise<Response> {
      // #region
      const reply = throttler.fetch(`${api}/items/${id}`);
      // #endregion
      return reply;
    }

    action(`Load ${BACKLOG} items`, async () => {
      const unbatched = Math.ceil(BACKLOG / settings().limit) - 1;
      say(`${await burst(BACKLOG, load)} One by one: at least ${unbatched} s.`);
    });
    action('Load one', async () => say(await burst(1, load)));

    return throttler;
  },
};
