type Provenance = Pick<Response, 'url' | 'redirected'> & { type?: ResponseType };

/** Says where a constructed response came from, which its constructor cannot. Its clones say so too. */
export function withOrigin(response: Response, { url, redirected, type = response.type }: Provenance): Response {
  const clone = (): Response => withOrigin(Response.prototype.clone.call(response), { url, redirected, type });
  for (const [name, value] of Object.entries({ url, redirected, type, clone })) {
    Object.defineProperty(response, name, { value, configurable: true, writable: true });
  }
  return response;
}

/** The same reply with another body. It throws for a status that has none. */
export const withBody = (response: Response, body: BodyInit): Response =>
  withOrigin(new Response(body, response), response);

export const canHaveBody = (status: number): boolean => ![204, 205, 304].includes(status);

/** Browsers give some replies an empty stream where the standard has no body. */
export const hasBody = ({ body, status }: Response): boolean => !!body && canHaveBody(status);
