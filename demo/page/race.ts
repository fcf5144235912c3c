import { WINDOW } from '../api/contract.js';
import { plain } from '../scenes/plain.js';
import { sluice } from '../scenes/sluice.js';
import type { Runner } from '../scenes/scene.js';
import { curvesOf } from './curves.js';
import { create, find, showFigures } from './dom.js';
import { createPlot } from './plot.js';
import { openRemote, poll, type Remote } from './remote.js';
import { onSettings, randomName, settings } from './settings.js';
import { showSnippet } from './snippet.js';

const BURST = 50;

function resetLane(lane: HTMLElement): void {
  const cells = Array.from({ length: BURST }, () => create('i'));
  find('.cells', lane).replaceChildren(...cells);
  showFigures(lane, { answered: 0, refused: 0, calls: 0 });
}

async function runLane(runner: Runner, lane: HTMLElement, remote: Remote, signal: AbortSignal): Promise<void> {
  const cells = [...find('.cells', lane).children];
  const load = runner.start(remote, signal);
  let answered = 0;
  const requests = cells.map(async (cell, index) => {
    cell.className = 'waiting';
    const response = await load(index + 1).catch(() => undefined);
    if (signal.aborted) return;
    cell.className = response?.ok ? 'answered' : 'lost';
    if (response?.ok) showFigures(lane, { answered: ++answered });
  });
  await Promise.all(requests);
}

/** The same burst through plain fetch and through a throttler, each against a service of its own. */
export function startRace(shouldRunAtOnce: boolean): void {
  const section = find('#race');
  const sides = [plain, sluice].map((runner) => ({ runner, lane: find(`#${runner.id}`) }));
  const plot = createPlot(find('.plot', section), ['--bad', '--accent']);
  let current: AbortController | undefined;

  function draw(ages: number[][]): void {
    const { limit } = settings();
    plot(curvesOf(ages, (Math.ceil(BURST / limit) + 1) * WINDOW, 60_000), limit);
  }

  async function run(): Promise<void> {
    current?.abort();
    const { signal } = (current = new AbortController());
    let isRunning = true;
    section.dataset.state = 'running';
    for (const { lane } of sides) resetLane(lane);
    const remotes = await Promise.all(sides.map(({ runner }) => openRemote(`${runner.id}-${randomName()}`, signal)));
    if (signal.aborted) return;

    async function update(): Promise<void> {
      const wasRunning = isRunning;
      const reports = await Promise.all(remotes.map((remote) => remote.report()));
      if (signal.aborted || !reports.every((report) => !!report)) return;
      reports.forEach(({ calls, refused }, index) => showFigures(sides[index]!.lane, { calls, refused }));
      draw(reports.map(({ ages }) => ages));
      if (!wasRunning) section.dataset.state = 'finished';
    }

    void poll(update, () => isRunning, signal);
    // Both sides share the browser's six connections. The throttler's first few get theirs before the flood does.
    const throttled = runLane(sluice, find('#sluice'), remotes[1]!, signal);
    await new Promise((resolve) => setTimeout(resolve));
    await Promise.all([throttled, runLane(plain, find('#plain'), remotes[0]!, signal)]);
    isRunning = false;
  }

  for (const { runner, lane } of sides) {
    showSnippet(find('code', lane), runner.id);
    resetLane(lane);
  }
  draw([[], []]);
  find('#run').addEventListener('click', run);
  onSettings(({ limit }, previous) => limit !== previous.limit && void run());
  if (shouldRunAtOnce) void run();
}
