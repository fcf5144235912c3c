import type { Runner } from './scene.js';

export const plain: Runner = {
  id: 'plain',
  start({ api }) {
    return async (id) => {
      // #region
      // No queue: every request leaves at once.

      const response = await fetch(`${api}/items/${id}`);
      // #endregion
      return response;
    };
  },
};
