import { unwatched } from '../../utils/unwatched.js';
import { pullFrom, type Body, type Reader } from '../relay.js';

const dropped = /* @__PURE__ */ new FinalizationRegistry<Reader>((reader) => void unwatched(reader.cancel()));

/** The same bytes, in a stream that only its reader keeps alive. If it is collected, the source is cancelled. */
export function cancelIfDropped(source: Body, signal: AbortSignal): Body {
  const reader = source.getReader();
  const pull = pullFrom(reader, signal);
  // Not the stream itself: Chromium collects that object while `text()` still reads what is behind it.
  dropped.register(pull, reader);
  // A read that is made ahead of need would keep it alive.
  return new ReadableStream({ pull, cancel: reader.cancel.bind(reader) }, { highWaterMark: 0 });
}
