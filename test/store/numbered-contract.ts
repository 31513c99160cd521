import { listIds } from '../../src/range.ts';
import { byHand, openAllocator, openStore } from '../support/stores.ts';

const rising = (ids) => [...ids].sort((a, b) => (a < b ? -1 : 1));
const run = (first, count) => listIds([{ first, count, increment: 1 }]);

/** A zone in which it is about noon, so that no test meets midnight by chance. */
export const hoursToNoon = 12 - new Date().getUTCHours();
export const zone = `Etc/GMT${hoursToNoon > 0 ? '-' : '+'}${Math.abs(hoursToNoon)}`;
export const today = (daysAhead = 0) =>
  BigInt(
    new Date(Date.now() + daysAhead * 86_400_000).toLocaleDateString('sv', { timeZone: zone }).replaceAll('-', ''),
  );

/** What every store must do for daily and scrambled tags. */
export async function numberedContract(t, url) {
  const [one, other] = [await openAllocator(t, url), await openAllocator(t, url)];
  const create = (tag, settings) => one.createTag(tag, { ...settings, neverUsed: true });

  await t.test('a daily tag counts from 1 after the date, up to the widest that fits', async (t) => {
    for (const digits of [6, 11]) {
      const first = today() * 10n ** BigInt(digits) + 1n;
      t.match(await create(`day-${digits}`, { daily: { digits, zone } }), { counter: first, daily: { digits, zone } });
      t.strictSame(await other.nextMany(`day-${digits}`, 3), run(first, 3));
    }
    await create('day-ordered', { daily: { digits: 4, zone }, ordered: true });
    const ids = [await one.next('day-ordered'), await other.next('day-ordered'), await one.next('day-ordered')];
    t.strictSame(ids, run(today() * 10_000n + 1n, 3));
  });

  await t.test('two nodes shuffle a range alike', async (t) => {
    await Promise.all(
      [one, other].map((node) => node.createTag('mix', { scrambled: true, start: 1000, max: 9999, neverUsed: true })),
    );
    const ids = [...(await one.nextMany('mix', 3000)), ...(await other.nextMany('mix', 3000))];
    t.equal(new Set(ids).size, 6000);
    t.ok(ids.every((id) => id >= 1000n && id <= 9999n));
    t.notSame(ids.slice(0, 20), rising(ids.slice(0, 20)));
    t.strictSame(await other.decode('mix', ids[2999]), { counter: 3999n });
    t.match(await other.store.tags.list(['mix']), [{ tag: 'mix', scrambled: true, max: 9999n }]);
  });

  await t.test('a node puts back a scrambled tag that the store has lost, with its key', async (t) => {
    await create('mislaid', { scrambled: true });
    const before = await one.nextMany('mislaid', 10);
    await byHand(one.store, "DELETE FROM segmint_numberings WHERE tag = 'mislaid'");
    await byHand(one.store, "DELETE FROM segmint_tags WHERE tag LIKE 'mislaid%'");
    await one.getTag('mislaid');
    const { tags } = await openStore(t, url);
    t.strictSame(await tags.decode('mislaid', before[9]), { counter: 10n });
    t.ok((await tags.get('mislaid')).counter > 10n);
  });
  await Promise.all([one.close(), other.close()]);
}
