import type { Throttler } from 'sluice-fetch';
import type { Remote } from '../page/remote.js';

/** What a scene works with. */
export interface Stage extends Remote {
  /** Aborts when the scene is left. */
  signal: AbortSignal;
  /** Room for the scene's own elements. */
  props: HTMLElement;
  action(this: void, label: string, run: () => unknown): HTMLButtonElement;
  /** Tells the visitor what came of an action. */
  say(this: void, text: string): void;
}

export interface Scene {
  /** Its hash in the URL, and the name of the module whose marked regions are shown. */
  id: string;
  name: string;
  title: string;
  summary: string;
  serviceName(): string;
  /** Other tabs may be using its service at any time. */
  isShared?: boolean;
  start(stage: Stage): Throttler;
}

/** One side of the opening race. */
export interface Runner {
  id: string;
  start(remote: Remote, signal: AbortSignal): (id: number) => Promise<Response>;
}
