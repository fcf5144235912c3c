import { useMutation, useQueryClient } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { throttler } from '../sync.js';
import { TitleForm } from './title-form.js';

async function startSession(user: string): Promise<void> {
  const response = await fetch('/api/session', { method: 'POST', body: new URLSearchParams({ user }) });
  if (!response.ok) throw new Error(await response.text());
}

function switchTo(user: string | null): void {
  if (user) localStorage.setItem('user', user);
  else localStorage.removeItem('user');
  location.reload();
}

addEventListener('storage', ({ key }) => key === 'user' && location.reload());

const explain = (error: Error): string =>
  error instanceof TypeError ? 'The server cannot be reached.' : error.message;

export function SignIn(): ReactNode {
  const { mutate, error } = useMutation({ mutationFn: startSession, onSuccess: (_, user) => switchTo(user) });
  return (
    <section className="card sign-in">
      <h2>Sign in</h2>
      <p>Any name will do. Each has its own list, and its own changes on this device.</p>
      <TitleForm label="Your name" action="Sign in" onSubmit={mutate} />
      {error && <p role="alert">{explain(error)}</p>}
    </section>
  );
}

export function SessionEnded({ user }: { user: string }): ReactNode {
  const queryClient = useQueryClient();
  const { mutate, error } = useMutation({
    mutationFn: startSession,
    onSuccess() {
      throttler.retryNow();
      void queryClient.invalidateQueries();
    },
  });
  return (
    <section className="card notice" role="alert">
      <p>Your session has ended. Your changes are kept on this device. {error && explain(error)}</p>
      <button className="primary" onClick={() => mutate(user)}>
        Sign in again
      </button>
    </section>
  );
}

export function SignOut({ user }: { user: string }): ReactNode {
  function signOut(): void {
    localStorage.removeItem(`inspections:${user}`);
    // Offline, the session is left to expire.
    void Promise.allSettled([fetch('/api/session', { method: 'DELETE' })]).then(() => switchTo(null));
  }

  return (
    <button className="quiet" title={`Signed in as ${user}`} onClick={signOut}>
      Sign out
    </button>
  );
}
