import { h, onePressButton, setText } from './dom.js';

export interface Question {
  text: string;
  /** The label of the button that goes ahead. */
  verb: string;
  /** Gets the focus back. */
  opener: HTMLElement;
  onConfirm(): void;
}

/** A question that stands between a press and what cannot be undone. */
export interface Confirmation {
  element: HTMLElement;
  ask(question: Question): void;
  withdraw(): void;
}

export function createConfirmation(): Confirmation {
  const text = h('p');
  const confirm = onePressButton('', () => close()?.onConfirm(), { class: 'danger' });
  const cancel = onePressButton('Cancel', close);
  const element = h('div', { class: 'confirmation', role: 'alertdialog', hidden: '' }, text, confirm, cancel);
  let asked: Question | undefined;

  function withdraw(): void {
    asked = undefined;
    element.hidden = true;
    element.ariaLabel = null;
    setText(text, '');
  }

  function close(): Question | undefined {
    const question = asked;
    question?.opener.focus({ preventScroll: true });
    withdraw();
    return question;
  }

  element.addEventListener('escape', (event) => {
    event.stopPropagation();
    close();
  });

  return {
    element,
    ask(question) {
      asked = question;
      element.hidden = false;
      element.ariaLabel = question.text;
      setText(text, question.text);
      setText(confirm, question.verb);
      // So that a second Enter does no harm.
      cancel.focus();
    },
    withdraw,
  };
}
