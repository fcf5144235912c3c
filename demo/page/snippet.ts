import { create } from './dom.js';

const sources = import.meta.glob<string>('../scenes/*.ts', { query: '?raw', import: 'default', eager: true });

const REGION = /^( *)\/\/ #region\r?\n([^]*?)\s*\/\/ #endregion/gm;
const TOKEN = /(\/\/.*|'[^']*'|`[^`]*`|\b(?:const|await|async|for|of|return|true|null|\d+)\b)/;

/** The regions that a module has marked in its own source. What is shown is therefore what runs. */
const snippetOf = (source: string): string =>
  Array.from(source.matchAll(REGION), ([, indent, code]) => code!.replace(new RegExp(`^${indent}`, 'gm'), '')).join(
    '\n\n',
  );

const kindOf = (token: string): string =>
  token.startsWith('//') ? 'comment' : /^['`\d]/.test(token) ? 'literal' : 'keyword';

export function showSnippet(target: HTMLElement, moduleName: string): void {
  // Splitting on a group leaves the tokens at the odd places.
  const parts = snippetOf(sources[`../scenes/${moduleName}.ts`]!).split(TOKEN);
  target.replaceChildren(
    ...parts.map((part, index) => (index % 2 ? create('span', { className: kindOf(part) }, part) : part)),
  );
}
