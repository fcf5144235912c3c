import { throttler } from '$lib/throttler';

export async function load({ url }) {
  const notes = `${url.searchParams.get('api')}/notes`;
  const { path } = await (await throttler.fetch(notes)).json();
  return { notes, path };
}
