import { childrenFor, h, setText } from './dom.js';

/** A name and its value. One without a value is left out. */
export type Field = readonly [name: string, value: string | false | undefined];

export type Section = readonly [title: string, fields: readonly Field[] | undefined];

/** Shows titled lists of names and values, changing only the text that differs. */
export function paintSections(parent: HTMLElement, sections: Section[]): void {
  const filled = sections
    .map(([title, fields = []]) => [title, fields.filter(([, value]) => typeof value === 'string')] as const)
    .filter(([, fields]) => fields.length);
  for (const [section, [title, fields]] of childrenFor(parent, filled, () => h('section', {}, h('h3'), h('dl')))) {
    setText(section.firstElementChild!, title);
    const pairs = childrenFor(section.lastElementChild!, fields, () => h('div', {}, h('dt'), h('dd')));
    for (const [pair, [name, value]] of pairs) {
      setText(pair.firstElementChild!, name);
      setText(pair.lastElementChild!, value as string);
    }
  }
}
