import { createThrottler } from 'sluice-fetch';
import type { Runner } from './scene.js';

export const sluice: Runner = {
  id: 'sluice',
  start({ api, limit }, signal) {
    // #region
    const throttler = createThrottler({ rules: { [api]: { limit } } });
    // #endregion
    signal.addEventListener('abort', throttler.close);
    return async (id) => {
      const url = `${api}/items/${id}`;
      // #region
      const response = await throttler.fetch(url, { signal });
      // #endregion
      return response;
    };
  },
};
