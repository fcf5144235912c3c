// Capacitor's own bridge script replaces fetch, and hands each write to native code as JSON. That side is a stand-in.
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const bridge = createRequire(import.meta.url).resolve('@capacitor/android/capacitor/src/main/assets/native-bridge.js');
const BYTES = [0xff, 0xd8, 0, 0x80];

/** Runs in the page. It writes each body as Android's CapacitorHttpUrlConnection does, and sends it with the real fetch. */
function addNativeSide() {
  const platform = fetch;
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

  function bodyOf({ data, dataType }, headers) {
    const text = typeof data === 'string' ? data : JSON.stringify(data);
    if (headers.get('content-type').includes('application/json')) return text;
    if (dataType === 'file') return bytesOf(data);
    if (dataType !== 'formData') return text;
    headers.delete('content-type');
    const form = new FormData();
    for (const { key, value, type, fileName } of data) {
      form.append(key, type === 'string' ? value : new File([bytesOf(value)], fileName));
    }
    return form;
  }

  window.WEBVIEW_SERVER_URL = location.origin;
  window.CapacitorHttpAndroidInterface = { isEnabled: () => true };
  window.nativeCalls = 0;
  window.androidBridge = {
    async postMessage(message) {
      const { callbackId, pluginId, options } = JSON.parse(message);
      if (pluginId !== 'CapacitorHttp') return;
      window.nativeCalls++;
      const headers = new Headers();
      for (const [name, value] of Object.entries(options.headers)) headers.set(name, value);
      const { status, url } = await platform(options.url, {
        method: options.method,
        headers,
        body: bodyOf(options, headers),
      });
      Capacitor.fromNative({ callbackId, success: true, data: { status, url, headers: {}, data: '' } });
    },
  };
}

/** Runs in the page. */
function start(api, persist) {
  const storage = sluice.indexedDbStorage({ name: 'app' });
  window.throttler = sluice.createThrottler({ storage, user: () => null, rules: { [api]: { persist } } });
}

/** Runs in the page. Stored writes are left for the next page to send. */
function write(api, bytes, isStored) {
  const file = new File([Uint8Array.from(bytes)], 'a.jpg', { type: 'image/jpeg' });
  const form = new FormData();
  form.append('photo', file);
  const json = { method: 'PUT', headers: { 'content-type': 'application/json' }, body: '{"a":"é"}' };
  if (isStored) throttler.pause();
  const tickets = [
    throttler.enqueue(`${api}/file`, { method: 'PUT', body: file }),
    throttler.enqueue(`${api}/form`, { method: 'PUT', body: form }),
    throttler.enqueue(new Request(`${api}/json`, json)),
  ];
  return Promise.all(tickets.map((ticket) => (isStored ? ticket.persisted : ticket.result)));
}

// Android's WebView is Chromium.
inEachBrowser(
  (browser) => {
    test.for([
      ['at once', false],
      ['after a reload', true],
    ])('a file, a form and JSON reach the server whole %s', async ([, isStored]) => {
      const api = await startApi();
      const tab = await browser.openTab();
      async function launch() {
        await tab.evaluate(addNativeSide);
        await tab.addScriptTag({ path: bridge });
        await tab.evaluate(start, api.origin, isStored);
      }
      await launch();
      await tab.evaluate(write, api.origin, BYTES, isStored);
      if (isStored) await tab.reload().then(launch);
      await expect.poll(() => api.effects).toHaveLength(3);

      const sentTo = (path) => api.effects.find((effect) => effect.path === path);
      const form = await new Response(sentTo('/form').bytes, { headers: sentTo('/form').headers }).formData();
      expect([...sentTo('/file').bytes]).toEqual(BYTES);
      expect([...new Uint8Array(await form.get('photo').arrayBuffer())]).toEqual(BYTES);
      expect(JSON.parse(sentTo('/json').body)).toEqual({ a: 'é' });
      expect(await tab.evaluate(() => nativeCalls)).toBe(3);
    });
  },
  { only: 'chromium' },
);
