import type { Throttler } from 'sluice-fetch';
import { create, find } from '../page/dom.js';
import type { Stage } from './scene.js';

const SUGGESTIONS = ['Buy oat milk', 'Call the plumber', 'Book the train', 'Water the ferns', 'Return the books'];

/** A form for notes, with those that are stored beside those that the server has. */
export function showNotepad(stage: Stage, throttler: Throttler, save: (text: string) => Promise<void>): void {
  const { props, signal, say } = stage;
  props.append(find<HTMLTemplateElement>('#notepad').content.cloneNode(true));
  const input = find<HTMLInputElement>('input', props);
  let saved = 0;
  let latestReading = 0;
  let shownReading = 0;

  const suggest = (): string => (input.value = SUGGESTIONS[saved % SUGGESTIONS.length]!);
  const fill = (selector: string, texts: string[]): void =>
    find(selector, props).replaceChildren(...texts.map((text) => create('li', {}, text)));

  async function refresh(): Promise<void> {
    const reading = ++latestReading;
    const [stored, report] = await Promise.all([throttler.stored(), stage.report()]);
    const texts = await Promise.all(
      stored.map(async ({ request }) => ((await request.json()) as { text: string }).text),
    );
    if (signal.aborted || reading < shownReading) return;
    shownReading = reading;
    fill('#stored-notes', texts);
    if (report) fill('#server-notes', report.notes);
  }

  const complain = (error: unknown): void => say(`Storage failed. ${String(error)}`);
  const update = (): void => void (signal.aborted || refresh().catch(complain));

  find('form', props).addEventListener('submit', (event) => {
    event.preventDefault();
    save(input.value).then(update, complain);
    saved++;
    suggest();
  });
  throttler.subscribe(update);
  suggest();
  update();
}
