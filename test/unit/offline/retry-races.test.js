// @vitest-environment node
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { advance, finish, range, reasonsOf, useWorld } from '../storage/world.js';
import { effects, json, numberCreates, open } from './rig.js';

useWorld();
beforeEach(() => numberCreates());

/** Lets so many of the database's callbacks run, so that a call can land between any two of them. */
const steps = async (count) => {
  for (let left = count; left > 0; left--) await vi.advanceTimersToNextTimerAsync();
};

describe.each(['its own', 'another'])("edits in %s tab, around a create's retry,", (where) => {
  async function withFailedCreate() {
    const tab = open();
    const editor = where === 'another' ? open() : tab;
    const id = tab.tempId();
    tab.queue('POST /notes', json('bad'), { creates: id });
    tab.queue(`PATCH /notes/${id}`, 'first');
    await advance();
    const [create] = tab.pending();
    return { tab, retry: () => create.retry({ body: '{}' }), edit: (text) => editor.queue(`PATCH /notes/${id}`, text) };
  }

  async function expectAllInOrder(tab) {
    await advance(3000);
    expect(await reasonsOf(tab)).toEqual([]);
    expect(effects()).toEqual([
      'POST /notes {}',
      'PATCH /notes/100 first',
      'PATCH /notes/100 second',
      'PATCH /notes/100 third',
    ]);
  }

  test.each(range(8))('are all sent in order when one is called %i steps before it', async (gap) => {
    const { tab, retry, edit } = await withFailedCreate();
    edit('second');
    await steps(gap);
    await finish(retry());
    edit('third');
    await expectAllInOrder(tab);
  });

  test.each(range(8))('are all sent in order when one is called %i steps after it', async (gap) => {
    const { tab, retry, edit } = await withFailedCreate();
    void retry();
    await steps(gap);
    edit('second');
    await steps(gap);
    edit('third');
    await expectAllInOrder(tab);
  });
});

test('a step that is called during a pause stays behind the failed step that is retried in it', async () => {
  const tab = open();
  tab.queue('POST /orders', json('bad'), { sequence: 'checkout' });
  await advance();
  tab.pause();
  tab.queue('PUT /payments/1', 'pay', { sequence: 'checkout' });
  await advance();
  await finish(tab.pending()[0].retry({ body: '{}' }));
  tab.resume();
  await advance();
  expect(effects()).toEqual(['POST /orders {}', 'PUT /payments/1 pay']);
});
