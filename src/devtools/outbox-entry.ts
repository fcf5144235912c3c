import type { FailedRequest, StoredRequest } from '../index.js';
import { button, h } from './dom.js';
import { paintSections } from './fields.js';
import { describeValue, formatCount, MAX_TEXT, shortenUrl } from './format.js';
import type { Mask } from './mask.js';
import type { Session } from './session.js';

export type Entry = StoredRequest & Partial<FailedRequest>;

/** The types in which the mask can find credentials. */
const READABLE_TYPE = /^(text\/plain|application\/x-www-form-urlencoded|[^;]*[/+]json)\s*(;|$)/i;

async function describeBody(message: Request | Response, mask: Mask): Promise<string | undefined> {
  const body = await message.clone().blob();
  if (!body.size) return undefined;
  const type = message.headers.get('content-type') ?? 'an unknown type';
  const size = `${formatCount(body.size)} bytes`;
  if (!READABLE_TYPE.test(type)) return `${size} of ${type}`;
  return mask.text(await body.slice(0, MAX_TEXT).text()) + (body.size > MAX_TEXT ? `… (${size})` : '');
}

/** A stored or failed request, which unfolds to show its headers and bodies. */
export function createEntry(entry: Entry, { mask, act }: Session, onChange: () => void): HTMLElement {
  const { request, response, reason, meta } = entry;
  const url = mask.text(request.url);
  const sections = h('div');
  const summary = h(
    'summary',
    {},
    h('span', { class: 'method' }, request.method),
    h('span', { class: 'url', title: url }, shortenUrl(url)),
  );
  if (reason)
    summary.append(h('span', { class: 'state', 'data-phase': 'failed' }, `${response?.status ?? ''} ${reason}`.trim()));

  async function unfold(): Promise<void> {
    paintSections(sections, [
      [
        'Request',
        [
          ['URL', url],
          ...mask.headers(request.headers),
          ['Body', await describeBody(request, mask)],
          ['Meta', meta !== undefined && mask.text(describeValue(meta))],
        ],
      ],
      ['Response', response && [...mask.headers(response.headers), ['Body', await describeBody(response, mask)]]],
    ]);
  }

  const details = h('details', {}, summary, sections);
  details.addEventListener('toggle', () => act(unfold), { once: true });
  const action = (label: string, run: () => unknown): HTMLElement => button(label, () => act(run).then(onChange));
  const retry = reason ? [action('Retry', () => entry.retry?.())] : [];
  return h(
    'li',
    {},
    details,
    ...retry,
    action('Discard', () => entry.discard()),
  );
}
