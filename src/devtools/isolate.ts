const KEY_EVENTS = ['keydown', 'keypress', 'keyup'];
const PRESS_EVENTS = ['pointerdown', 'mousedown', 'click'];

/**
 * Keeps the panel's keys from the page's shortcuts, and its presses from what closes on a press outside, until the signal
 * aborts. Escape would close a dialog of the app's, so it becomes an `escape` event, which stays in the shadow root.
 */
export function isolate(panel: HTMLElement, root: ShadowRoot, signal: AbortSignal): void {
  // A page that captures keys sees only the host element, and so cannot tell that they are typed into a field.
  function intercept(event: Event): void {
    const focused = root.activeElement;
    const isEscape = event instanceof KeyboardEvent && event.key === 'Escape' && panel.contains(focused);
    if (isEscape || focused instanceof HTMLInputElement) event.stopImmediatePropagation();
    if (!isEscape || event.type !== 'keydown') return;
    event.preventDefault();
    focused!.dispatchEvent(new Event('escape', { bubbles: true }));
  }

  for (const type of KEY_EVENTS) addEventListener(type, intercept, { signal, capture: true });
  for (const type of [...KEY_EVENTS, ...PRESS_EVENTS]) {
    root.addEventListener(type, (event) => event.stopPropagation(), { signal });
  }
}
