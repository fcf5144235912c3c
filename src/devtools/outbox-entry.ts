import type { FailedRequest, StoredRequest } from '../index.js';
import { describeBody } from './body.js';
import { createConfirmation, type Question } from './confirmation.js';
import { h, onePressButton, setAttributes, setText } from './dom.js';
import { paintSections } from './fields.js';
import { shortenUrl, toOneLine } from './format.js';
import type { Mask } from './mask.js';
import { operationOf } from './operation.js';
import { REASONS } from './reasons.js';
import type { Session } from './session.js';

export type Entry = StoredRequest & Partial<FailedRequest>;

/** A stored or failed request, which unfolds to show its headers and bodies. */
export interface EntryView {
  element: HTMLElement;
  /** Shows a newer reading of the same request. */
  show(entry: Entry): Promise<void>;
}

type Summary = { url: string; outcome: string } & Record<'body' | 'meta' | 'operation', string | undefined>;

/** What the list shows of an entry, and what the filter searches. */
export async function summarise({ request, response, reason, mayHaveRun, meta }: Entry, mask: Mask): Promise<Summary> {
  const [url, body] = [mask.text(request.url), await describeBody(request, mask)];
  const outcome = [response?.status, reason, reason && mayHaveRun && '· may have run'].filter(Boolean).join(' ');
  return { url, body, outcome, operation: operationOf(url, body), meta: mask.value(meta) };
}

export function askToDelete(entry: Entry | undefined): string {
  const doubt = entry?.mayHaveRun ? ' It may have run already, and deleting does not undo that.' : '';
  return `Delete this write for good?${doubt} Later steps of its sequence, and writes that need its id, fail with it.`;
}

/** `retried` has the ids that the reader has retried. `onChange` hears that an action has ended, well or not. */
export function createEntry(first: Entry, session: Session, retried: Set<string>, onChange: () => void): EntryView {
  const { mask, replyMask, act } = session;
  let entry = first;
  let isChanging = false;
  const method = h('span', { class: 'method' }, first.request.method);
  const name = h('span', { class: 'url' });
  const mark = h('span', { class: 'mark' });
  const state = h('span', { class: 'state', 'data-phase': 'failed' });
  const preview = h('span', { class: 'preview' });
  const sections = h('div', { class: 'sections' });
  const gist = h('span', { class: 'gist' }, state, mark, preview);
  const summary = h('summary', {}, h('span', { class: 'name' }, method, name), gist);
  const details = h('details', {}, summary, sections);
  const retry = onePressButton('Retry', onRetry, { hidden: '' });
  const discard = onePressButton('Discard', onDiscard);
  const confirmation = createConfirmation();

  async function paint(): Promise<void> {
    const painted = entry;
    const { id, request, response, reason } = entry;
    const { url, body, meta, operation, outcome } = await summarise(entry, mask);
    const replyBody = response && details.open && (await describeBody(response, replyMask));
    if (painted !== entry) return;
    setText(name, shortenUrl(url));
    setAttributes(name, { title: url });
    setText(state, outcome);
    setText(preview, toOneLine([operation, body, meta].filter(Boolean).join(' · ')));
    retry.hidden = !reason;
    paintSections(sections, [
      ['Request', [['URL', url], ['Body', body], ['Meta', meta], ...mask.headers(request.headers), ['Id', id]]],
      ['Failure', [['Reason', reason && REASONS[reason].meaning]]],
      ['Response', response && [['Body', replyBody], ...mask.headers(response.headers)]],
    ]);
  }

  async function change(action: () => unknown): Promise<void> {
    if (isChanging) return;
    isChanging = true;
    await act(action);
    isChanging = false;
    onChange();
  }

  /** Unfolds too, so that the reader sees all of what the question is about. */
  function ask(question: Question): void {
    details.open = true;
    confirmation.ask(question);
  }

  function onRetry(): void {
    const doubt = entry.mayHaveRun && 'It may have run already, and then the server may run it twice.';
    const risk = [REASONS[entry.reason!].risk, doubt].filter(Boolean).join(' ');
    const onConfirm = (): void => void change(() => entry.retry?.().then(() => retried.add(entry.id)));
    if (risk) ask({ text: `Send this write again? ${risk}`, verb: 'Send again', opener: retry, onConfirm });
    else onConfirm();
  }

  function onDiscard(): void {
    const onConfirm = (): void => void change(() => entry.discard());
    ask({ text: askToDelete(entry), verb: 'Delete', opener: discard, onConfirm });
  }

  details.addEventListener('toggle', () => act(paint));

  return {
    element: h('li', {}, details, h('div', { class: 'actions' }, retry, discard), confirmation.element),
    show(newer) {
      entry = newer;
      setText(mark, retried.has(entry.id) ? 'failed again' : '');
      return paint();
    },
  };
}
