/** Whoever waits for a call's reply. */
export interface Client {
  hasLeft(): boolean;
  leave(this: void): void;
  /** Calls back when the client leaves, or now if it has. */
  onLeave(listener: () => void): void;
  /** A new signal that aborts when the client leaves. Node warns when many listen to one. */
  signal(): AbortSignal;
}

export function watchClient(call: Request): Client {
  const listeners: (() => void)[] = [];
  let hasLeft = call.signal.aborted;

  function leave(): void {
    hasLeft = true;
    for (const listener of listeners.splice(0)) listener();
  }

  function onLeave(listener: () => void): void {
    if (hasLeft) listener();
    else listeners.push(listener);
  }

  call.signal.addEventListener('abort', leave);
  return {
    hasLeft: () => hasLeft,
    leave,
    onLeave,
    signal() {
      const controller = new AbortController();
      onLeave(() => controller.abort());
      return controller.signal;
    },
  };
}
