import type { Limit } from 'sluice-fetch';
import { WINDOW, type Report } from '../api/contract.js';
import { find } from './dom.js';
import { realFetch } from './network.js';
import { onSettings, settings } from './settings.js';

/** One of the server's services, as the page sees it. */
export interface Remote {
  /** The root of its API. */
  api: string;
  limit: Limit;
  /** Resolves to `undefined` if the server does not answer. */
  report(): Promise<Report | undefined>;
}

async function control(name: string, init?: RequestInit): Promise<Report | undefined> {
  const report = await realFetch(`/control/${name}`, init)
    .then((response) => (response.ok ? (response.json() as Promise<Report>) : undefined))
    .catch(() => undefined);
  find('#server-down').hidden = !!report;
  return report;
}

/** Gives the service the page's conditions, and keeps its latency and failure rate in step until the signal aborts. */
export async function openRemote(name: string, signal: AbortSignal): Promise<Remote> {
  const { limit } = settings();
  const configure = (): Promise<unknown> =>
    control(name, {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...settings(), limit }),
    });
  onSettings((next) => next.limit === limit && void configure(), signal);
  await configure();
  return { api: `/v1/${name}`, limit: { requests: limit, per: WINDOW }, report: () => control(name) };
}

const POLL_TIME = 150;

/** Calls `update` again and again while `isBusy`, and for long enough afterwards to see the window empty. */
export async function poll(update: () => Promise<void>, isBusy: () => boolean, signal: AbortSignal): Promise<void> {
  let busyAt = performance.now();
  while (!signal.aborted) {
    if (isBusy()) busyAt = Infinity;
    else busyAt = Math.min(busyAt, performance.now());
    const isSettled = performance.now() - busyAt > WINDOW + POLL_TIME;
    if (busyAt > -Infinity) await update();
    if (isSettled) busyAt = -Infinity;
    await new Promise((resolve) => setTimeout(resolve, POLL_TIME));
  }
}
