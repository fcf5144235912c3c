// A service worker whose session is whatever its site answers at /session.
import { indexedDbStorage, tempIds } from 'sluice-fetch';
import { deliverInBackground } from 'sluice-fetch/service-worker';

const readSession = async () => (await fetch('/session', { cache: 'no-store' })).json();

const tell = (what) => fetch('/told', { method: 'POST', body: what });

async function addToken() {
  const { token } = await readSession();
  if (!token) throw new Error('There is no token');
  return { headers: { authorization: token } };
}

const reconcile = (request, { fetch }) => fetch(`${request.url}/latest`);

deliverInBackground(async () => {
  const { api, hasPrepare, hasHandler, canReconcile, timeLimit } = await readSession();
  return {
    storage: indexedDbStorage({ name: 'notes' }),
    user: async () => (await readSession()).user,
    rules: { [api]: { persist: true, prepare: hasPrepare ? addToken : false, reconcile: !!canReconcile && reconcile } },
    onResult: hasHandler ? ({ response }) => tell(`result ${response.status}`) : undefined,
    use: [tempIds],
    timeLimit,
  };
});

addEventListener('sync', ({ tag }) => void tell(`sync ${tag}`));
addEventListener('message', ({ data }) => void tell(`message ${data}`));
