import type { Throttler } from '../index.js';
import { check, checkOptions } from '../utils/check.js';
import { aThrottler, inspectorChecks, type InspectorOptions } from './options.js';
import { openPanel, type Panel } from './panel.js';
import { styles } from './styles.js';

/** `<sluice-inspector>`. It records while it is in a document and has a throttler. */
export interface InspectorElement extends HTMLElement {
  throttler: Throttler | undefined;
  options: InspectorOptions;
}

declare global {
  interface HTMLElementTagNameMap {
    'sluice-inspector': InspectorElement;
  }
}

/** How long it may be out of the document and keep what it has recorded. */
const MOVING_TIME = 1000;

// The class is made on demand, because there is no `HTMLElement` to extend on a server.
const createElementClass = (): CustomElementConstructor =>
  class extends HTMLElement implements InspectorElement {
    readonly #root = this.attachShadow({ mode: 'open' });
    #throttler: Throttler | undefined;
    #options: InspectorOptions = {};
    #panel: Panel | undefined;
    #leaving: ReturnType<typeof setTimeout> | undefined;

    constructor() {
      super();
      // Unlike a <style> element, a constructed sheet needs no 'unsafe-inline'.
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(styles);
      this.#root.adoptedStyleSheets = [sheet];
    }

    get throttler(): Throttler | undefined {
      return this.#throttler;
    }

    set throttler(throttler: Throttler | undefined) {
      if (throttler === this.#throttler) return;
      if (throttler) check(throttler, aThrottler, '<sluice-inspector>', 'throttler');
      this.#throttler = throttler;
      this.#restart();
    }

    get options(): InspectorOptions {
      return this.#options;
    }

    set options(options: InspectorOptions) {
      checkOptions(options, inspectorChecks, '<sluice-inspector>');
      // A framework may pass an equal object on every render, which must not wipe the history.
      const isSame = JSON.stringify(options) === JSON.stringify(this.#options);
      this.#options = options;
      if (!isSame) this.#restart();
    }

    connectedCallback(): void {
      // What was set before the element was defined hides the accessors.
      for (const name of ['options', 'throttler']) {
        if (!Object.hasOwn(this, name)) continue;
        const value: unknown = Reflect.get(this, name);
        Reflect.deleteProperty(this, name);
        Reflect.set(this, name, value);
      }
      clearTimeout(this.#leaving);
      if (this.#panel) this.#panel.restoreScroll();
      else this.#restart();
    }

    disconnectedCallback(): void {
      this.#leaving = setTimeout(() => this.#restart(), MOVING_TIME);
    }

    #restart(): void {
      this.#panel?.close();
      this.#panel =
        this.isConnected && this.#throttler ? openPanel(this.#root, this.#throttler, this.#options) : undefined;
    }
  };

/** Registers `<sluice-inspector>`, for use in templates. It does nothing a second time, or without a DOM. */
export function defineInspector(): void {
  if (typeof customElements === 'undefined' || customElements.get('sluice-inspector')) return;
  customElements.define('sluice-inspector', createElementClass());
}
