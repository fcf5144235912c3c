import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import type { Curves } from './curves.js';
import { withTheme } from './theme.js';

export type Plot = (curves: Curves, limit: number) => void;

/** Plots calls against the limit. `colors` names the CSS property that holds each curve's colour. */
export function createPlot(target: HTMLElement, colors: string[]): Plot {
  const color =
    (name: string, alpha = '') =>
    (): string =>
      getComputedStyle(target).getPropertyValue(name) + alpha;
  const size = (): { width: number; height: number } => ({ width: target.clientWidth, height: target.clientHeight });
  const axis: uPlot.Axis = { stroke: color('--muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  const points = { show: false };

  const plot = new uPlot(
    {
      ...size(),
      padding: [12, 14, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false }, y: { range: (_plot, _min, max) => [0, Math.ceil((max * 1.05) / 5) * 5] } },
      axes: [
        {
          ...axis,
          size: 24,
          space: 60,
          incrs: [1, 2, 5, 10, 20],
          grid: { show: false },
          values: (_plot, ticks) => ticks.map((tick) => `${tick} s`),
        },
        { ...axis, size: 30, space: 22, incrs: [5, 10, 20, 50, 100], grid: { stroke: color('--line'), width: 1 } },
      ],
      series: [
        {},
        ...colors.map((name) => ({ stroke: color(name), fill: color(name, '1f'), width: 2, points })),
        { stroke: color('--text'), dash: [4 * devicePixelRatio, 5 * devicePixelRatio], width: 1, points },
      ],
    },
    [[], ...colors.map(() => []), []],
    target,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(target);
  withTheme(() => plot.redraw(false));

  return ({ seconds, counts }, limit) => plot.setData([seconds, ...counts, seconds.map(() => limit)]);
}
