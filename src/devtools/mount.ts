import type { Throttler } from '../index.js';
import { aBoolean, check, checkOptions, oneOf, type Checks } from '../utils/check.js';
import { defineInspector } from './element.js';
import { followModals } from './modals.js';
import { aThrottler, inspectorChecks, type InspectorOptions } from './options.js';

export interface MountOptions extends InspectorOptions {
  /** The element to put it in. Default: it floats over the bottom of the page, behind a button. */
  target?: Element;
  /** Whether a floating inspector starts open. Default `false`. */
  open?: boolean;
  /** Default: the system's. */
  theme?: 'light' | 'dark';
}

const mountChecks: Checks = {
  ...inspectorChecks,
  target: ['an element', (value) => (value as Node | null)?.nodeType === 1],
  open: aBoolean,
  theme: oneOf('light', 'dark'),
};

/** Shows an inspector for the throttler, and returns the function that removes it. Without a DOM it does nothing. */
export function mountInspector(throttler: Throttler, options: MountOptions = {}): () => void {
  check(throttler, aThrottler, 'mountInspector', 'throttler');
  checkOptions(options, mountChecks, 'mountInspector');
  if (typeof document === 'undefined') return () => {};

  const { target, open = false, theme, ...rest } = options;
  defineInspector();
  const element = document.createElement('sluice-inspector');
  element.toggleAttribute('floating', !target);
  element.toggleAttribute('open', open);
  if (theme) element.setAttribute('theme', theme);
  element.options = rest;
  element.throttler = throttler;
  (target ?? document.body ?? document.documentElement).append(element);
  const stopFollowing = target ? undefined : followModals(element);
  return () => {
    stopFollowing?.();
    element.throttler = undefined;
    element.remove();
  };
}
