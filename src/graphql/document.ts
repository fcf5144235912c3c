// Tells a GraphQL read from a write by the first word of each definition. Whatever is in doubt is a write.
import type { RequestSummary } from '../http/capture.js';
import { orUndefined } from '../utils/or-undefined.js';

/** In characters. Reading a longer document would hold up the page. */
const MAX_DOCUMENT = 250_000;

/** A block string, a string, a comment, a name or number, or one sign. Commas are white space. */
const TOKEN = /"""(?:\\"""|[^])*?"""|"(?!"")(?:\\.|[^"\\\n\r])*"|#[^\n\r]*|\w+|[^\s,]/g;

const STARTS_OF_READS = ['{', 'query', 'fragment', 'subscription'];

/** `operationName` is not asked, so a document with one mutation among its queries is a write. */
function holdsOnlyReads(document: unknown): boolean {
  if (typeof document !== 'string' || document.length > MAX_DOCUMENT) return false;
  let depth = 0;
  let isBetweenDefinitions = true;
  let definitions = 0;
  for (const [token] of document.matchAll(TOKEN)) {
    // A quote by itself opens a string that never ends.
    if (token === '"') return false;
    if (token[0] === '"' || token[0] === '#') continue;
    if (isBetweenDefinitions && !STARTS_OF_READS.includes(token)) return false;
    // Parentheses count, since the braces in `query ($at: Point = { x: 1 })` end no definition.
    if (token === '{' || token === '(') depth++;
    if (token === '}' || token === ')') depth--;
    isBetweenDefinitions = token === '}' && depth === 0;
    if (isBetweenDefinitions) definitions++;
  }
  return isBetweenDefinitions && definitions > 0;
}

/** Servers run no mutation for a GET. A POST holds one operation, or a list that the client has batched. */
export function isQuery({ method, body = '' }: RequestSummary): boolean {
  if (method === 'GET') return true;
  const operations: ({ query?: unknown } | null | undefined)[] = [orUndefined(() => JSON.parse(body))].flat();
  return operations.length > 0 && operations.every((operation) => holdsOnlyReads(operation?.query));
}
