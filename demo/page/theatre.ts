import type { InspectorElement } from 'sluice-fetch/devtools';
import type { Figures } from '../backend/contract.js';
import { batching } from '../scenes/batching.js';
import { learning } from '../scenes/learning.js';
import { offline } from '../scenes/offline.js';
import type { Scene } from '../scenes/scene.js';
import { tabs } from '../scenes/tabs.js';
import { priority } from '../scenes/priority.js';
import { curvesOf } from './curves.js';
import { create, find, showFigures, showText } from './dom.js';
import { createPlot } from './plot.js';
import { openRemote } from './remote.js';
import { settings } from './settings.js';
import { showSnippet } from './snippet.js';
import { createStage } from './stage.js';
import { watch } from './watcher.js';

const scenes: Scene[] = [priority, offline, batching, tabs, learning];

export const sceneInUrl = (): Scene | undefined => scenes.find(({ id }) => location.hash === `#${id}`);

/** Shows the scene that the URL names, with its code, the server's account and an inspector. */
export function startTheatre(): void {
  const section = find('#scenes');
  const inspector = find<InspectorElement>('sluice-inspector');
  const plot = createPlot(find('.plot', section), ['--accent']);
  const links = scenes.map(({ id, name }) => create('a', { href: `#${id}` }, name));
  let current: AbortController | undefined;
  let playing: Scene | undefined;

  function showAccount({ calls, refused, peak, ages }: Figures, limit: number): void {
    showFigures(section, { calls, refused, peak });
    showText(find('#counted-since'), `Counted by the server since its limit was set to ${limit} a second`);
    plot(curvesOf([ages], 6000, 15_000), limit);
  }

  function introduce(scene: Scene): void {
    links.forEach((link, index) => link.setAttribute('aria-current', `${scenes[index] === scene}`));
    find('#scene-title').textContent = scene.title;
    find('#scene-summary').textContent = scene.summary;
    showSnippet(find('code', section), scene.id);
    for (const part of ['#actions', '#outcome', '#props']) find(part).replaceChildren();
    showAccount({ calls: 0, refused: 0, peak: 0, ages: [] }, settings().limit);
    delete section.dataset.scene;
  }

  async function play(): Promise<void> {
    const scene = sceneInUrl() ?? priority;
    // The first scene plays with no hash too, so a click on its link changes the hash and nothing else.
    if (scene === playing) return;
    playing = scene;
    current?.abort();
    const { signal } = (current = new AbortController());
    introduce(scene);
    const remote = await openRemote(scene.serviceName(), settings);
    if (signal.aborted) return;
    const watcher = watch(remote, signal);
    watcher.onReport((report) => showAccount(report, report.conditions.limit));
    const throttler = scene.start(createStage(remote, watcher, signal));
    throttler.subscribe(watcher.hurry);
    inspector.throttler = throttler;
    signal.addEventListener('abort', throttler.close);
    section.dataset.scene = scene.id;
  }

  find('nav', section).append(...links);
  addEventListener('hashchange', play);
  void play();
  if (sceneInUrl()) section.scrollIntoView();
}
