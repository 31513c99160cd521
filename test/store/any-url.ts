import t from 'tap';
import { Store } from '../../src/store/store.ts';
import { storeContract } from './contract.ts';

// The contract on a database of your own. `npm test` does not run this.
const url = process.env.SEGMINT_TEST_URL;
if (!url) throw new Error('Set SEGMINT_TEST_URL to an empty database');

await t.test('contract', async (t) => {
  // The suite lowers counters and heartbeats, so it must never meet a store that is in use.
  const store = await Store.open(url);
  const contents = await Promise.all([store.tags.list(), store.nodes.list(), store.workers.list()]);
  await store.close();
  if (contents.flat().length > 0) throw new Error(`${store.location} is not empty. Drop its segmint_ tables first`);
  await storeContract(t, url);
});
