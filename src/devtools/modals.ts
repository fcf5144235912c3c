/** No event tells of a dialog that opens in a shadow root, or of a page that replaces its body. */
const CHECK_TIME = 200;
const MODAL = 'dialog:modal';

const parentOf = (node: Node): Node | null =>
  node instanceof ShadowRoot ? node.host : (node instanceof Element && node.assignedSlot) || node.parentNode;

/** The focus can be in no modal dialog but the top one. */
function focusedModal(): Element | undefined {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
  for (let node: Node | null = focused; node; node = parentOf(node)) {
    if (node instanceof Element && node.matches(MODAL)) return node;
  }
  return undefined;
}

/**
 * A modal dialog makes all that is outside it inert, so this keeps the element inside the top one. It is a popover
 * there, which the dialog can neither clip nor transform. Returns the function that stops it.
 */
export function followModals(element: HTMLElement): () => void {
  let current: Element | undefined;

  function check(): void {
    // Dialogs that are made of plain elements set this on the body's other children.
    element.inert = false;
    const modal = focusedModal() ?? (current?.matches(MODAL) ? current : [...document.querySelectorAll(MODAL)].at(-1));
    current = modal;
    const parent = modal ?? document.body;
    if (!parent || element.parentNode === parent) return;
    parent.append(element);
    element.popover = modal ? 'manual' : null;
    if (modal) element.showPopover();
  }

  const timer = setInterval(check, CHECK_TIME);
  return () => clearInterval(timer);
}
