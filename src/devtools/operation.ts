import { orUndefined } from '../utils/or-undefined.js';

const DEFINITION = /^[ \t]*(?:query|mutation|subscription)\s+(\w+)\s*[({@]/m;

/** The name of the GraphQL operation in a request, which is all that tells it from the others at its one URL. */
export function operationOf(url: string, body: string | undefined): string | undefined {
  if (!/\b(query|operationName)["=]/.test(body ?? url)) return undefined;
  return orUndefined(() => {
    const { operationName, query } = body ? JSON.parse(body) : Object.fromEntries(new URL(url).searchParams);
    return typeof operationName === 'string' ? operationName : DEFINITION.exec(query)?.[1];
  });
}
