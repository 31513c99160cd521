import { copyFileSync } from 'node:fs';
import { inspect } from 'node:util';
import t from 'tap';
import { Allocator } from '../../src/allocator/allocator.ts';
import { listIds } from '../../src/range.ts';
import { openDialect } from '../../src/store/dialects/open-dialect.ts';
import { moveStore } from '../../src/store/move/move.ts';
import { today, zone } from '../store/numbered-contract.ts';
import { byHand, memoryLogger, openAllocator, openStore, sqliteUrl } from '../support/stores.ts';

// Several wait for nodes to register again after a restore.
t.jobs = 6;

const DAY_MS = 86_400_000;
const daily = { digits: 6, zone };
const dateOf = (id) => BigInt(String(id).slice(0, 8));
const pathOf = (url) => url.slice('sqlite:'.length);
const sorted = (ids) => [...ids].sort((a, b) => (a < b ? -1 : 1));

/** A node whose two clocks, and its database's, are ahead by what `ahead` says at that moment. */
async function openWithClocks(t, url = sqliteUrl(), databaseMs = undefined) {
  const ahead = { database: databaseMs ? databaseMs - Date.now() : 0, wall: 0, monotonic: 0 };
  const dialect = await openDialect(url);
  const { nowMsSql } = dialect;
  Object.defineProperty(dialect, 'nowMsSql', { get: () => `(${nowMsSql} + ${ahead.database})` });
  const clock = { wallMs: () => Date.now() + ahead.wall, monotonicMs: () => performance.now() + ahead.monotonic };
  const node = await Allocator.open(dialect, { clock, logger: memoryLogger() });
  t.teardown(() => node.close());
  const msToMidnight = (tag) => node.store.tags.numberingOf(tag).spanAt(Date.now()).endMs - Date.now();
  return { node, ahead, msToMidnight };
}

t.test('at midnight a node drops what it holds, whichever of its clocks has moved', async (t) => {
  for (const moved of ['wall', 'monotonic']) {
    const { node, ahead, msToMidnight } = await openWithClocks(t);
    await node.createTag('order', { daily, scrambled: moved === 'wall' });
    ahead.database = msToMidnight('order') - 10_000;
    const order = await node.sequence('order');
    t.equal(dateOf(order.tryNext()), today());
    ahead.database += 10_000;
    ahead[moved] += 10_000;
    t.strictSame([order.tryNext(), order.tryNextNumber(), order.tryTake(1)], [undefined, undefined, undefined]);
    t.match(await node.decode('order', await order.next()), { counter: today(1) * 1_000_000n + 1n, number: 1 });

    ahead.database -= 5000;
    await node.heartbeat.beatNow();
    t.equal(dateOf((await order.nextMany(5000))[4999]), today(1), 'a clock set back does not bring yesterday back');
  }
});

t.test("a node's own date counts for nothing", async (t) => {
  const { node, ahead } = await openWithClocks(t);
  await node.createTag('order', { daily });
  for (ahead.wall of [0, 3650 * DAY_MS, -400 * DAY_MS]) t.equal(dateOf(await node.next('order')), today());
});

t.test('a database clock that was years ahead leaves the tag as it was', async (t) => {
  const { node, ahead } = await openWithClocks(t);
  await node.createTag('order', { daily });
  const ids = [];
  for (const days of [0, 3650, 0, -1, 3650, 0]) {
    ahead.database = days * DAY_MS;
    await node.heartbeat.beatNow();
    ids.push(await node.next('order'));
    t.equal(dateOf(ids.at(-1)), today(days));
    await node.advance('order', ids.at(-1) + 5n);
  }
  t.equal(new Set(ids).size, ids.length);
});

t.test('a day gives every one of its numbers, then a clear error until the next', async (t) => {
  const { node, ahead } = await openWithClocks(t);
  for (const scrambled of [false, true]) {
    const tag = `two-${scrambled}`;
    ahead.database = 0;
    await node.createTag(tag, { daily: { digits: 2, zone }, scrambled });
    const ids = [];
    while (ids.length < 99) ids.push(await node.next(tag));
    t.strictSame(sorted(ids), listIds([{ first: today() * 100n + 1n, count: 99, increment: 1 }]));
    await t.rejects(node.next(tag), {
      code: 'SEGMINT_EXHAUSTED',
      message: /"two-\w+" has too few numbers left for today.*begins at 2/,
    });
    ahead.database = DAY_MS;
    t.equal(dateOf(await node.next(tag)), today(1));
  }
});

t.test('with no node left, a restore repeats none of a busy day, also from before the day began', async (t) => {
  for (const backupDaysAgo of [0, 1]) {
    const url = sqliteUrl();
    const { node, ahead } = await openWithClocks(t, url);
    ahead.database = -backupDaysAgo * DAY_MS;
    await node.createTag('order', { daily: { digits: 4, zone } });
    await node.next('order');
    copyFileSync(pathOf(url), `${pathOf(url)}.backup`);
    ahead.database = 0;
    await node.heartbeat.beatNow();
    const last = (await node.nextMany('order', 3000)).at(-1);
    await node.close();
    copyFileSync(`${pathOf(url)}.backup`, pathOf(url));
    const next = await (await openAllocator(t, url)).next('order');
    t.ok(next > last && next < today() * 10_000n + 5200n, `${next} follows ${last}, and leaves half the day`);
  }
});

t.test("a restore that took the day's counter is remembered for as long as the day lasts, and no longer", async (t) => {
  const url = sqliteUrl();
  // In Havana, this day has 25 hours.
  const startMs = Date.parse('2024-11-03T04:00Z');
  const first = await openWithClocks(t, url, startMs - 3_600_000);
  await first.node.createTag('order', { daily: { digits: 4, zone: 'America/Havana' } });
  copyFileSync(pathOf(url), `${pathOf(url)}.backup`);
  first.ahead.database += 3_600_000;
  t.equal(await first.node.next('order'), 202411030001n);
  await first.node.close();
  copyFileSync(`${pathOf(url)}.backup`, pathOf(url));

  const { node, ahead } = await openWithClocks(t, url, startMs + 60_000);
  ahead.database += 24.5 * 3_600_000;
  t.match(String(await node.next('order')), /^20241103[345]/);
  ahead.database += 3_600_000;
  await node.heartbeat.beatNow();
  t.equal(await node.next('order'), 202411040001n);
});

t.test('a scrambled tag that is made again after a restore has the same key, and another store has not', async (t) => {
  const url = sqliteUrl();
  const settings = { scrambled: true, max: 999_999 };
  const node = await openAllocator(t, url);
  copyFileSync(pathOf(url), `${pathOf(url)}.backup`);
  await node.createTag('order', settings);
  const ids = await node.nextMany('order', 2000);
  await node.close();
  copyFileSync(`${pathOf(url)}.backup`, pathOf(url));
  const again = await openAllocator(t, url);
  await again.createTag('order', settings);
  t.strictSame(await again.decode('order', ids[1999]), { counter: 2000n });
  t.equal(new Set([...ids, ...(await again.nextMany('order', 50_000))]).size, 52_000);

  const elsewhere = await openAllocator(t, sqliteUrl());
  await elsewhere.createTag('order', settings);
  t.notSame(await elsewhere.nextMany('order', 5), ids.slice(0, 5));
});

t.test('a node refuses a tag whose key has changed under it, and shows the key nowhere', async (t) => {
  const node = await openAllocator(t, sqliteUrl());
  const shown = [
    await node.createTag('order', { scrambled: true }),
    await node.listTags(),
    await node.sequence('order'),
  ];
  const [{ scramble_key: key }] = await node.store.database.run((sql) => sql.rows('SELECT * FROM segmint_numberings'));
  t.match(key, /^[0-9a-f]{64}$/);
  t.notMatch(inspect([shown, node, node.store.tags.numberingOf('order')], { depth: 9 }), key);
  await byHand(node.store, 'UPDATE segmint_numberings SET scramble_key = ?', ['ab'.repeat(32)]);
  await t.rejects(node.nextMany('order', 50_000), { code: 'SEGMINT_CONFLICT', message: /another key/ });
});

t.test('a move carries rules, keys and counters', async (t) => {
  const [from, to] = [sqliteUrl(), sqliteUrl()];
  const node = await openAllocator(t, from);
  await node.createTag('order', { daily, scrambled: true });
  const ids = await node.nextMany('order', 5);
  await node.close();
  // It has a secret of its own, which must give way.
  await (await openStore(t, to)).close();
  t.match(await moveStore(from, to), { copied: { tags: 1 } });
  const moved = await openAllocator(t, to);
  t.match(await moved.decode('order', ids[4]), { number: 5 });
  t.ok((await moved.decode('order', await moved.next('order'))).number > 5);
  const secrets = ({ database }) => database.run((sql) => sql.rows('SELECT * FROM segmint_secrets'));
  const left = await openDialect(from);
  t.teardown(() => left.close());
  t.strictSame(
    await secrets(moved.store),
    await left.session(undefined, (sql) => sql.rows('SELECT * FROM segmint_secrets')),
  );
});

t.test("whatever doesn't know such tags finds no counter to issue, in Leaf's table neither", async (t) => {
  const url = sqliteUrl();
  const dialect = await openDialect(url);
  t.teardown(() => dialect.close());
  const rows = (statement) => dialect.session(undefined, (sql) => sql.rows(statement));
  await rows('CREATE TABLE leaf_alloc (biz_tag TEXT PRIMARY KEY, max_id INTEGER, step INTEGER, update_time TEXT)');
  const node = await openAllocator(t, url, { tagTable: 'leaf' });
  await node.createTag('plain');
  await node.createTag('day', { daily, ordered: true });
  await node.createTag('mix', { scrambled: true, max: 500 });
  t.strictSame(
    [await node.next('day'), await node.next('day')],
    [today() * 1_000_000n + 1n, today() * 1_000_000n + 2n],
  );
  t.equal(new Set(await node.nextMany('mix', 500)).size, 500);
  t.same(
    (await node.listTags()).map(({ tag }) => tag),
    ['day', 'mix', 'plain'],
  );
  t.same(await rows('SELECT biz_tag FROM leaf_alloc'), [{ biz_tag: 'plain' }]);
  t.same(await rows("SELECT DISTINCT max_id FROM segmint_tags WHERE tag IN ('day', 'mix')"), [
    { max_id: 2n ** 63n - 1n },
  ]);
});

t.test('settings', async (t) => {
  const node = await openAllocator(t, sqliteUrl());
  for (const [settings, message] of [
    [{ scrambled: true, ordered: true }, /scrambled and ordered/],
    [{ daily, max: 5 }, /daily and max/],
    [{ daily, start: 5 }, /daily and start/],
    [{ daily: { digits: 12 } }, /digits.* 1 to 11/],
    [{ daily: { digits: 6, zone: 'Mars/Olympus' } }, /zone.*Mars/],
    [{ daily: { digits: 6, zone: '' } }, /zone/],
  ]) {
    await t.rejects(node.createTag('bad', settings), { code: 'SEGMINT_INVALID_ARGUMENT', message });
  }
  await t.rejects(node.createTag('x'.repeat(120), { daily }), { message: /119/ });
  t.same(await node.listTags(), []);

  await node.createTag('plain', { scrambled: false });
  t.match(await node.createTag('utc', { daily: { digits: 6 } }), { daily: { digits: 6, zone: 'UTC' } });
  await node.createTag('mix', { scrambled: true, max: 1000 });
  for (const [tag, settings, message] of [
    ['plain', { daily }, /not daily/],
    ['plain', { scrambled: true }, /not scrambled/],
    ['utc', { daily: { digits: 7 } }, /6 digits/],
    ['utc', { daily: { digits: 6, zone: 'Asia/Tokyo' } }, /zone UTC/],
    ['utc', { scrambled: true }, /not scrambled/],
    ['utc', { ordered: true }, /not ordered/],
    ['mix', { scrambled: false }, /is scrambled/],
    ['mix', { max: 2000 }, /max 1000/],
    ['mix', { start: 0 }, /start 1/],
    ['mix', { daily }, /not daily/],
  ]) {
    await t.rejects(node.createTag(tag, settings), { code: 'SEGMINT_CONFLICT', message });
  }
  t.match(await node.createTag('utc', { daily: { digits: 6, zone: 'etc/utc' }, step: 150 }), { step: 150 });
  t.match(await node.createTag('mix'), { scrambled: true, max: 1000n });

  await t.rejects(node.decode('mix', 1001), { code: 'SEGMINT_INVALID_ARGUMENT' });
  for (const id of ['20270230000001', '20270103000000', '42'])
    await t.rejects(node.decode('utc', id), { code: 'SEGMINT_INVALID_ARGUMENT' });
  await t.rejects(node.decode('plain', 1), { code: 'SEGMINT_CONFLICT' });
  await t.rejects(node.advance('utc', '99991231000001'), { code: 'SEGMINT_CONFLICT', message: /today's/ });

  await node.next('mix');
  await node.advance('mix', 900);
  t.strictSame(await node.decode('mix', await node.next('mix')), { counter: 900n });
});

t.test('a large call for scrambled IDs lets other work run', async (t) => {
  const node = await openAllocator(t, sqliteUrl());
  await node.createTag('mix', { scrambled: true, step: 200_000 });
  await node.sequence('mix');
  let [turns, ids] = [0, undefined];
  void node.nextMany('mix', 100_000).then((drawn) => (ids = drawn));
  for (; !ids; turns++) await new Promise(setImmediate);
  t.ok(turns > 20);
  t.equal(new Set(ids).size, 100_000);
});
