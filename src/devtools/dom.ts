type Child = Node | string;

/** Builds an element. Strings become text nodes, so nothing that a request holds is ever read as markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function button(
  label: Child,
  onClick: (event: MouseEvent) => unknown,
  attributes: Record<string, string> = {},
): HTMLButtonElement {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', (event) => element.ariaDisabled !== 'true' && onClick(event));
  return element;
}

/** A button that ignores the second half of a double click, whose first half may have moved it under the pointer. */
export const onePressButton: typeof button = (label, onClick, attributes) =>
  button(label, (event) => event.detail < 2 && onClick(event), attributes);

/** Makes a change, and gives the focus to `fallback` if that took away the element in `parent` which had it. */
export function keepFocus(parent: HTMLElement, change: () => void, fallback: () => HTMLElement): void {
  const root = parent.getRootNode() as ShadowRoot;
  const focused = root.activeElement;
  const hadFocus = focused instanceof HTMLElement && parent.contains(focused);
  change();
  if (!hadFocus) return;
  const heir = focused.checkVisibility() ? focused : fallback();
  if (heir !== root.activeElement) heir.focus({ preventScroll: true });
}

// Writing an equal value would still cost a layout, and drop the reader's selection.

export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttributes(element: Element, attributes: Record<string, string | number | boolean>): void {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== `${value}`) element.setAttribute(name, `${value}`);
  }
}

/** Not with `disabled`, which would take the focus from a button that has just done its work. */
export function setDisabled(element: HTMLButtonElement, isDisabled: boolean): void {
  setAttributes(element, { 'aria-disabled': isDisabled });
}

/** Gives the parent one child for each item, reusing those that it has, and returns them in pairs. */
export function childrenFor<Item>(parent: Element, items: Item[], create: () => HTMLElement): [HTMLElement, Item][] {
  while (parent.children.length > items.length) parent.lastElementChild!.remove();
  while (parent.children.length < items.length) parent.append(create());
  return items.map((item, index) => [parent.children[index] as HTMLElement, item]);
}

/** A part of the panel. */
export interface View {
  element: HTMLElement;
  paint(): void;
}
