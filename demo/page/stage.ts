import type { Stage } from '../scenes/scene.js';
import { create, find } from './dom.js';
import type { Remote } from './remote.js';

export function createStage(remote: Remote, signal: AbortSignal): Stage {
  const actions = find('#actions');

  function say(text: string): void {
    if (!signal.aborted) find('#outcome').textContent = text;
  }

  function action(label: string, run: () => unknown): HTMLButtonElement {
    const button = create('button', { type: 'button', className: actions.children.length ? '' : 'primary' }, label);
    button.addEventListener('click', async () => {
      try {
        await run();
      } catch (error) {
        say(`That failed. ${String(error)}`);
      }
    });
    return actions.appendChild(button);
  }

  return { ...remote, signal, props: find('#props'), say, action };
}
