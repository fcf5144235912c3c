import { useEffect, type MouseEvent, type ReactNode } from 'react';
import { isFailed, settleFailures } from '../failures.js';
import { throttler, useInspections } from '../sync.js';
import { FailureSummary } from './failures.js';
import { InspectionList } from './inspection-list.js';
import { SessionEnded, SignIn, SignOut } from './session.js';
import { SyncBadge } from './sync-badge.js';
import { TryIt } from './try-it.js';

/** The first click may have put another row's button under the pointer. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.stopPropagation();
}

/** Only the page scrolls, so what is above it stays in sight and covers nothing. */
function Frame({
  status,
  notices,
  children,
}: Partial<Record<'status' | 'notices' | 'children', ReactNode>>): ReactNode {
  return (
    <>
      <header>
        <h1>Inspections</h1>
        {status}
      </header>
      <div className="notices">{notices}</div>
      <div className="page">
        <main onClickCapture={ignoreSecondClick}>{children}</main>
        <TryIt />
      </div>
    </>
  );
}

function SignedIn({ user }: { user: string }): ReactNode {
  const synced = useInspections(user);
  const { list, writes, rows } = synced;
  useEffect(() => settleFailures(writes, list.data.rows), [writes, list.data.rows]);
  const isSignedOut = list.error?.cause === 401 || writes.some(({ blockedBy }) => blockedBy === 'auth');
  const status = (
    <>
      <SyncBadge listError={list.error} />
      <SignOut user={user} />
    </>
  );
  const notices = (
    <>
      {isSignedOut && <SessionEnded user={user} />}
      <FailureSummary failed={writes.filter(isFailed)} rows={rows} />
    </>
  );
  return (
    <Frame status={status} notices={notices}>
      <InspectionList {...synced} />
    </Frame>
  );
}

export function App(): ReactNode {
  const user = throttler.user();
  if (user) return <SignedIn user={user} />;
  return (
    <Frame>
      <SignIn />
    </Frame>
  );
}
