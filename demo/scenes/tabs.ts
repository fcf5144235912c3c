import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { settings } from '../page/settings.js';
import { burst } from './burst.js';
import type { Scene } from './scene.js';

const EACH = 30;

export const tabs: Scene = {
  id: 'tabs',
  name: 'Tabs',
  title: 'A second tab shares the budget',
  summary: 'Open this scene twice and send from both. They draw on one budget, so together they stay under the limit.',
  serviceName: () => `tabs-${settings().visitor}`,
  isShared: true,
  start({ api, limit, action, say, signal }) {
    // #region
    // Throttlers with one name have one budget.
    const throttler = createThrottler({
      storage: indexedDbStorage({ name: 'tabs' }),
      rules: { [api]: { limit } },
    });
    // #endregion

    async function send(): Promise<void> {
      say('Sending…');
      const outcome = await burst(EACH, (id) => {
        // #region
        const reply = throttler.fetch(`${api}/items/${id}`);
        // #endregion
        return reply;
      });
      say(`In this tab, ${outcome}`);
    }

    const everyTab = new BroadcastChannel('sluice-demo');
    everyTab.addEventListener('message', send);
    signal.addEventListener('abort', () => everyTab.close());

    action('Open a second tab', () => open(location.href, '_blank', 'noopener'));
    action(`Send ${EACH} from every tab`, () => {
      everyTab.postMessage('send');
      return send();
    });

    return throttler;
  },
};
