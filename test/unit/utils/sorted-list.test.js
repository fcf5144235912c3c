// @vitest-environment node
import { expect, test } from 'vitest';
import { SortedList } from '../../../src/utils/sorted-list.js';
import { seededRandom } from '../../support/random.js';

const byRank = (a, b) => b.priority - a.priority || a.order - b.order;

test.each([1, 3, 1000])('it agrees with a sorted array, with %i priorities', (priorities) => {
  const random = seededRandom(priorities);
  const pick = (size) => Math.floor(random() * size);
  const list = new SortedList();
  let model = [];
  for (let order = 0; order < 8000; order++) {
    // It grows to many chunks, and then drains.
    if (random() < (order < 4000 ? 0.75 : 0.2)) {
      const item = { priority: pick(priorities), order };
      list.add(item);
      const at = model.findIndex((other) => byRank(item, other) < 0);
      model.splice(at < 0 ? model.length : at, 0, item);
    } else if (model.length) list.delete(model.splice(random() < 0.5 ? 0 : pick(model.length), 1)[0]);

    const probe = { priority: pick(priorities), order: pick(8000) + 0.5 };
    list.delete(probe);
    const ahead = model.filter((item) => byRank(item, probe) < 0).length;
    const seen = [list.size, list.first(), list.countBefore(probe), list.before(probe), list.from(probe)];
    const wanted = [model.length, model[0], ahead, model[ahead - 1], model[ahead]];
    if (seen.some((value, index) => value !== wanted[index])) expect(seen).toEqual(wanted);
    if (model[ahead] && list.after(model[ahead]) !== model[ahead + 1]) expect.fail(`wrong item after number ${ahead}`);
    if (order % 500 === 0) expect(list.toArray()).toEqual((model = model.toSorted(byRank)));
  }
});
