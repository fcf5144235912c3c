const CREDENTIAL = /auth(?!or\b)|token|secret|passw|cookie|session|jwt|[cx]srf|signature|credential|key$/i;

/** Whether a header or query parameter of this name proves who the caller is. */
export const isCredential = (name: string): boolean => CREDENTIAL.test(name) && !/idempot|partition/i.test(name);

type HeaderList = [name: string, value: string][];

/** A header list in two parts: the credentials, and the rest. `spared` names a header that is known to be neither. */
export function splitCredentials(headers: Headers | undefined, spared?: string): [HeaderList, HeaderList] {
  const parts: [HeaderList, HeaderList] = [[], []];
  for (const header of headers ?? []) parts[isCredential(header[0]) && header[0] !== spared ? 0 : 1].push(header);
  return parts;
}
