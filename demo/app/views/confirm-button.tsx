import { useState, type MouseEvent, type ReactNode } from 'react';

interface Props {
  label: string;
  /** Its label after the first press. */
  question: string;
  onConfirm(): void;
}

/** For what cannot be undone: it takes two presses, and a double click counts as one. */
export function ConfirmButton({ label, question, onConfirm }: Props): ReactNode {
  const [isAsking, setIsAsking] = useState(false);

  function press({ detail, currentTarget }: MouseEvent<HTMLElement>): void {
    if (detail > 1) return;
    // Safari gives a clicked button no focus, so it would never lose it.
    currentTarget.focus();
    if (isAsking) onConfirm();
    setIsAsking(!isAsking);
  }

  return (
    <button className={isAsking ? 'danger' : 'quiet'} onClick={press} onBlur={() => setIsAsking(false)}>
      {isAsking ? question : label}
    </button>
  );
}
