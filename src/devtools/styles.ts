import { TICKS } from './axis.js';
import { phaseNames, PHASES } from './phases.js';
import { LINE_HEIGHT } from './waterfall.js';

const phaseColors = phaseNames.map((phase) => `[data-phase='${phase}'] { --phase: ${PHASES[phase].color}; }`);

const frame = `
  :host { all: initial; display: block; height: 420px; color-scheme: light dark; }
  :host([hidden]), [hidden] { display: none !important; }
  :host::backdrop { display: none !important; }
  :host([theme='light']) { color-scheme: light; }
  :host([theme='dark']) { color-scheme: dark; }
  :host([floating]) { position: fixed; inset: auto 12px 12px auto; height: auto; z-index: 2147483647; }
  :host([floating][open]) { inset: auto 0 0; height: min(420px, 70vh); }
  :host([floating][open]) .panel { border-top: 1px solid var(--line); box-shadow: 0 -8px 24px #0002; }
  :host([floating]:not([open])) .panel, :host([open]) .launcher,
  :host(:not([floating])) :is(.launcher, .close) { display: none; }
  * { box-sizing: border-box; margin: 0; }
  .panel, .launcher {
    --surface: light-dark(#fff, #15181e);
    --raised: light-dark(#f4f5f7, #1e222a);
    --line: light-dark(#e3e6eb, #2b303a);
    --text: light-dark(#171b22, #e7eaf0);
    --muted: light-dark(#5d6675, #98a1b1);
    --accent: light-dark(#1f5fd6, #7aa9ff);
    --mono: 11.5px ui-monospace, Menlo, Consolas, monospace;
    font: 12px/1.45 system-ui, sans-serif;
    font-variant-numeric: tabular-nums;
    color: var(--text);
    background: var(--surface);
  }
  .panel { display: flex; flex-direction: column; height: 100%; container-type: inline-size; overflow: hidden; }
  .alert { padding: 6px 12px; max-height: 60px; overflow: auto; background: ${PHASES.failed.color}22; }
  .alert:empty, .mark:empty, .note:empty, .gist > :empty, .state:empty::before { display: none; }
`;

const controls = `
  button, input {
    padding: 3px 9px; border: 1px solid var(--line); border-radius: 6px;
    font: inherit; color: inherit; background: none; white-space: nowrap;
  }
  button, summary { cursor: pointer; }
  button:hover, button[aria-pressed='true'] { background: var(--raised); }
  button[aria-disabled='true'] { opacity: 0.45; cursor: default; background: none; }
  button.danger { border-color: transparent; color: #fff; background: #c62f35; }
  .confirmation { margin-top: 6px; padding: 8px 10px; border-radius: 6px; background: ${PHASES.failed.color}22; }
  .confirmation p { margin-bottom: 6px; white-space: pre-line; overflow-wrap: anywhere; }
  .confirmation button { margin-right: 6px; scroll-margin: 16px; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
  b { font-weight: 600; }
  .launcher { padding: 7px 14px; border-radius: 20px; box-shadow: 0 2px 10px #0003; }
  .dismiss { margin-left: auto; border-color: transparent; }
  .toolbar, .counts, .gauges, .actions { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; }
  .toolbar { padding: 8px 12px; border-bottom: 1px solid var(--line); }
  .toolbar input { flex: 1 1 50px; width: 50px; max-width: 220px; margin-left: auto; }
  .toolbar .close { margin-left: 0; }
  .tabs button, .chip { border-color: transparent; color: var(--muted); }
  .tabs [aria-pressed='true'], .chip b { color: var(--text); }
  .counts { grid-area: counts; gap: 0; padding: 5px 12px 5px 3px; border-bottom: 1px solid var(--line); }
  .chip::before, .state::before {
    content: ''; display: inline-block; width: 7px; height: 7px; margin-right: 6px;
    border-radius: 50%; background: var(--phase);
  }
  .unlisted:not(:empty) { padding: 0 9px; color: var(--muted); }
  .breakers { flex-basis: 100%; padding-left: 9px; max-height: 54px; overflow: auto; white-space: pre-line; }
  .saving { margin-left: auto; padding-left: 9px; font-weight: 600; color: var(--accent); }
  .gauges {
    padding: 7px 12px; max-height: 74px; overflow: auto; border-top: 1px solid var(--line); color: var(--muted);
  }
  .gauge-list { display: flex; flex-wrap: wrap; gap: 2px 28px; min-width: 0; }
  .gauge { display: flex; align-items: center; gap: 10px; min-width: 0; white-space: nowrap; }
  [role='meter'] {
    flex: none; width: 80px; height: 6px; border-radius: 3px; background: var(--line); overflow: hidden;
  }
  [role='meter'] i { display: block; height: 100%; background: var(--phase); }
`;

const waterfall = `
  .requests {
    flex: 1; min-height: 0; display: grid;
    grid-template: 'counts counts' auto 'list details' minmax(0, 1fr) / minmax(0, 1fr) auto;
  }
  .waterfall {
    grid-area: list; position: relative; display: flex; flex-direction: column; container-type: inline-size;
  }
  .heading, .line {
    display: grid; grid-template-columns: min(38%, 420px) 92px minmax(0, 1fr); column-gap: 8px;
    align-items: center; height: ${LINE_HEIGHT}px; padding: 0 12px;
  }
  .heading, .list { scrollbar-gutter: stable; scrollbar-width: thin; overflow: hidden; }
  .heading { flex: none; font-size: 11px; color: var(--muted); }
  .ticks { display: flex; text-align: right; white-space: nowrap; }
  .ticks span { flex: 1; min-width: 0; }
  .list { flex: 1; min-height: 0; overflow-y: auto; overflow-anchor: none; contain: strict; }
  .spacer { overflow: hidden; }
  .line { cursor: default; }
  .line:hover, .line[data-kind='group'] { background: var(--raised); }
  .line[aria-selected='true'] { background: ${PHASES.running.color}22; }
  .name { display: flex; align-items: center; gap: 8px; min-width: 0; }
  .method, .url, .preview { font: var(--mono); }
  .method { flex: none; color: var(--muted); }
  .name .url { display: flex; }
  .directory { color: var(--muted); }
  .leaf { flex: none; max-width: 100%; }
  .url, .url *, .state, .preview { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
  .mark {
    flex: none; padding: 0 5px; border-radius: 4px; font-size: 10.5px;
    color: var(--accent); background: ${PHASES.running.color}1f;
  }
  [data-kind='member'] .name { height: 100%; margin-left: 3px; padding-left: 11px; border-left: 1px solid var(--line); }
  [data-kind='group'] .url { font: inherit; font-weight: 600; }
  .track {
    position: relative; height: 100%; overflow: hidden;
    background: linear-gradient(to left, var(--line) 1px, transparent 0) 0 0 / ${100 / TICKS}% 100%;
  }
  .track i { position: absolute; background: var(--phase); }
  .wait { top: 10px; height: 4px; }
  .attempt { top: 6px; height: 12px; min-width: 3px; border-radius: 2px; z-index: 1; }
  .follow { position: absolute; right: 20px; bottom: 8px; background: var(--surface); box-shadow: 0 1px 6px #0002; }
  .empty { position: absolute; inset: 45% 12px auto; }
  .empty, .note { text-align: center; color: var(--muted); }
  @container (width < 480px) {
    .heading, .line { grid-template-columns: 48% 76px minmax(0, 1fr); }
    .follow { top: 1px; bottom: auto; right: 12px; padding-block: 1px; }
    .ticks span:not(:last-child) { display: none; }
  }
`;

const details = `
  .details {
    grid-area: details; width: min(360px, 44cqw); padding: 8px 12px; overflow: auto; border-left: 1px solid var(--line);
  }
  h2 { margin-top: 10px; font: var(--mono); font-weight: 600; overflow-wrap: anywhere; }
  h3 { margin: 12px 0 3px; font: inherit; font-weight: 600; }
  dl div { display: grid; grid-template-columns: min(34%, 150px) minmax(0, 1fr); gap: 10px; padding: 1px 0; }
  dt { color: var(--muted); overflow-wrap: anywhere; }
  dd { white-space: pre-wrap; overflow-wrap: anywhere; }
  .outbox { flex: 1; min-height: 0; overflow: auto; }
  ul { padding: 0; }
  li { position: relative; padding: 6px 12px; border-bottom: 1px solid var(--line); }
  li .actions { position: absolute; top: 6px; right: 12px; }
  li:has(.confirmation:not([hidden])) .sections { max-height: 120px; overflow: auto; }
  summary { position: relative; display: block; padding-left: 14px; }
  .gist { display: flex; align-items: baseline; gap: 8px; }
  summary .name { height: 25px; width: calc(100% - 130px); }
  .gist .state { flex: none; }
  summary .name .url { display: block; }
  .preview { color: var(--muted); }
  summary::before { content: '▸'; position: absolute; top: 4px; left: 0; color: var(--muted); }
  [open] > summary::before { content: '▾'; }
  .note { padding: 24px 12px; }
  @container (width < 600px) {
    .details { width: auto; border-left: 0; border-top: 1px solid var(--line); }
    .with-details { grid-template: 'list' minmax(0, 2fr) 'details' minmax(0, 3fr) / minmax(0, 1fr); }
    .with-details .counts, .with-details ~ .gauges { display: none; }
    .tabs { flex-basis: 100%; }
    .toolbar input { max-width: none; }
  }
`;

export const styles: string = [frame, controls, waterfall, details, ...phaseColors].join('\n');
