const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},:]/g;

/**
 * The source text of each member of a valid JSON array or object, by index or name.
 * Bodies travel as source text because `JSON.parse` rounds integers beyond 2^53.
 */
export function jsonMembers(json: string): Map<string | number, string> {
  const members = new Map<string | number, string>();
  let depth = 0;
  let start = 0;
  let name: string | undefined;
  for (const { 0: token, index } of json.matchAll(TOKENS)) {
    if (depth === 1 && ':,]}'.includes(token)) {
      const source = json.slice(start, index).trim();
      if (token === ':') name = JSON.parse(source) as string;
      else if (source) members.set(name ?? members.size, source);
      start = index + 1;
    }
    if ('[{'.includes(token) && ++depth === 1) start = index + 1;
    if (']}'.includes(token)) depth--;
  }
  return members;
}

/** The source text at a dotted path of member names, such as `data.items`. With no path, the whole. */
export function jsonAt(json: string, path?: string): string | undefined {
  let source: string | undefined = json.trim();
  for (const name of path?.split('.') ?? []) source &&= jsonMembers(source).get(name);
  return source;
}

/** The source text of each element of the array at `path`. Throws when the text is not JSON or has no such array. */
export function jsonList(json: string, path?: string): string[] {
  JSON.parse(json);
  const list = jsonAt(json, path);
  if (!list?.startsWith('[')) throw new TypeError(`sluice-fetch: the bulk reply has no list at ${path ?? 'its top'}`);
  return [...jsonMembers(list).values()];
}
