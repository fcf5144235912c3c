import type { InspectorElement } from 'sluice-fetch/devtools';
import type { Report } from '../api/contract.js';
import { batching } from '../scenes/batching.js';
import { learning } from '../scenes/learning.js';
import { offline } from '../scenes/offline.js';
import type { Scene } from '../scenes/scene.js';
import { tabs } from '../scenes/tabs.js';
import { priority } from '../scenes/priority.js';
import { curvesOf } from './curves.js';
import { create, find, showFigures } from './dom.js';
import { createPlot } from './plot.js';
import { openRemote, poll } from './remote.js';
import { onSettings, settings } from './settings.js';
import { showSnippet } from './snippet.js';
import { createStage } from './stage.js';

const scenes: Scene[] = [priority, offline, batching, tabs, learning];

export const sceneInUrl = (): Scene | undefined => scenes.find(({ id }) => location.hash === `#${id}`);

/** Shows the scene that the URL names, with its code, the server's account and an inspector. */
export function startTheatre(): void {
  const section = find('#scenes');
  const inspector = find<InspectorElement>('sluice-inspector');
  const plot = createPlot(find('.plot', section), ['--accent']);
  const links = scenes.map(({ id, name }) => create('a', { href: `#${id}` }, name));
  let current: AbortController | undefined;

  function showReport({ calls, refused, peak, ages }: Omit<Report, 'notes'>): void {
    showFigures(section, { calls, refused, peak });
    plot(curvesOf([ages], 6000, 15_000), settings().limit);
  }

  function introduce(scene: Scene): void {
    links.forEach((link, index) => link.setAttribute('aria-current', `${scenes[index] === scene}`));
    find('#scene-title').textContent = scene.title;
    find('#scene-summary').textContent = scene.summary;
    showSnippet(find('code', section), scene.id);
    for (const part of ['#actions', '#outcome', '#props']) find(part).replaceChildren();
    showReport({ calls: 0, refused: 0, peak: 0, ages: [] });
    delete section.dataset.scene;
  }

  async function play(): Promise<void> {
    current?.abort();
    const { signal } = (current = new AbortController());
    const scene = sceneInUrl() ?? priority;
    introduce(scene);
    const remote = await openRemote(scene.serviceName(), signal);
    if (signal.aborted) return;
    const throttler = scene.start(createStage(remote, signal));
    let hasChanged = false;
    throttler.subscribe(() => (hasChanged = true));
    inspector.throttler = throttler;
    signal.addEventListener('abort', throttler.close);
    section.dataset.scene = scene.id;

    async function update(): Promise<void> {
      hasChanged = false;
      const report = await remote.report();
      if (report && !signal.aborted) showReport(report);
    }

    await poll(update, () => hasChanged || throttler.status().waiting > 0 || !!scene.isShared, signal);
  }

  find('nav', section).append(...links);
  addEventListener('hashchange', play);
  onSettings(({ limit }, previous) => limit !== previous.limit && void play());
  void play();
  if (sceneInUrl()) section.scrollIntoView();
}
