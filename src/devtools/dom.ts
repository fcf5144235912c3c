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

export function button(label: Child, onClick: () => void, attributes: Record<string, string> = {}): HTMLButtonElement {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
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

/** Gives the parent one child for each item, reusing those that it has. */
export function syncChildren<Item>(
  parent: Element,
  items: readonly Item[],
  create: () => HTMLElement,
  update: (child: HTMLElement, item: Item, index: number) => void,
): void {
  while (parent.children.length > items.length) parent.lastElementChild!.remove();
  items.forEach((item, index) =>
    update((parent.children[index] as HTMLElement | undefined) ?? parent.appendChild(create()), item, index),
  );
}

/** A part of the panel. */
export interface View {
  element: HTMLElement;
  paint(): void;
}
