import type { Runner } from './scene.js';

export const plain: Runner = {
  id: 'plain',
  start({ api }, signal) {
    return async (id) => {
      const url = `${api}/items/${id}`;
      // #region
      // No queue: every request leaves at once.

      const response = await fetch(url, { signal });
      // #endregion
      return response;
    };
  },
};
