import puppeteer from 'puppeteer-core';
import { requireProgram } from './programs.js';

/** A reserved name that only these browsers resolve, to loopback. Pages on it are not secure contexts. */
export const insecureHost = 'insecure.test';

const settings = {
  chromium: {
    browser: 'chrome',
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--no-proxy-server',
      `--host-resolver-rules=MAP ${insecureHost} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost`,
      // Chromium refuses to start its sandbox as root.
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    ],
  },
  firefox: {
    browser: 'firefox',
    extraPrefsFirefox: { 'network.dns.localDomains': insecureHost, 'network.proxy.type': 0 },
  },
};

export const browserNames = Object.keys(settings);

/** Starts the installed browser on an empty profile. `options` are puppeteer's, added to ours. */
export function launchBrowser(name, { args = [], extraPrefsFirefox, ...options } = {}) {
  const ours = settings[name];
  return puppeteer.launch({
    browser: ours.browser,
    executablePath: requireProgram(name),
    // For the throwaway certificate of HTTP/2 servers.
    acceptInsecureCerts: true,
    timeout: 80_000,
    args: [...(ours.args ?? []), ...args],
    extraPrefsFirefox: { ...ours.extraPrefsFirefox, ...extraPrefsFirefox },
    ...options,
  });
}
