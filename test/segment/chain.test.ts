import t from 'tap';
import { Chain } from '../../src/chain.ts';

t.test('a chain lists what a Set would, whatever is added and removed', async (t) => {
  const [chain, model, links] = [new Chain(), new Set(), []];
  let seed = 1;
  const below = (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  for (let step = 0; step < 2000; step++) {
    if (step === 0 || below(3) === 0) {
      links.push(chain.add(step));
      model.add(step);
    } else {
      // It may have been removed already.
      const link = links.at(-1 - below(Math.min(links.length, 12)));
      chain.remove(link);
      model.delete(link.item);
    }
    if (chain.size !== model.size || String(chain.oldestFirst()) !== String([...model])) return t.fail(`step ${step}`);
  }
  t.same(chain.newestFirst(), [...model].reverse());
});
