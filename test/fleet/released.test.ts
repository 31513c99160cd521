import { join } from 'node:path';
import t from 'tap';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { startPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { releasedFolder } from '../support/released.ts';
import { sqliteUrl } from '../support/stores.ts';

const folder = await releasedFolder();
const startOldNode = (url) => startNode(url, {}, { script: join(folder, 'src/cli/main.ts') });

const TAGS = { plain: {}, int: { max: '2147483647' }, ordered: { ordered: true } };

async function upgrade(t, url, restart) {
  const ledgers = Object.fromEntries([...Object.keys(TAGS), 'snowflakes'].map((name) => [name, new Ledger()]));
  const highest = {};
  async function draw(node) {
    const firsts = {};
    for (const tag of Object.keys(TAGS)) {
      const ids = await eventually(() => node.ids(tag, 20_000));
      ledgers[tag].add(ids, node.nodeId);
      firsts[tag] = ids[0];
      if (!(highest[tag] > ids.at(-1))) highest[tag] = ids.at(-1);
    }
    ledgers.snowflakes.add(await eventually(() => node.snowflakes(5000)), node.nodeId);
    return firsts;
  }
  const old = await startOldNode(url);
  t.teardown(() => old.kill());
  for (const [tag, settings] of Object.entries(TAGS)) await old.call('PUT', `/v1/tags/${tag}`, settings);
  await draw(old);

  const issued = { ...highest };
  const fresh = await startNode(url);
  t.teardown(() => fresh.kill());
  for (const [tag, first] of Object.entries(await draw(fresh)))
    t.ok(first > issued[tag], `${tag} goes on from ${first}`);
  for (let round = 0; round < 4; round++) await Promise.all([draw(old), draw(fresh)]);
  t.same(
    [await old.metric('segmint_rewinds_total'), await fresh.metric('segmint_rewinds_total')],
    [0, 0],
    'with no skip',
  );

  for (const [by, other, to] of [
    [old, fresh, 100_000_000n],
    [fresh, old, 200_000_000n],
  ]) {
    t.has(await by.call('POST', '/v1/tags/plain/advance', { to: String(to) }), { status: 200 });
    t.ok((await draw(other)).plain >= to, "each obeys the other's advance");
  }
  if (restart) {
    await restart();
    for (let round = 0; round < 4; round++) await Promise.all([draw(old), draw(fresh)]);
    t.ok(highest.ordered < 2n ** 43n, 'after a restart the two agree on the stamp, and skip no further');
  }
  for (const [name, ledger] of Object.entries(ledgers)) t.same(ledger.duplicates(), [], `${ledger.count} of ${name}`);
}

t.jobs = 3;
t.test('on SQLite', (t) => upgrade(t, sqliteUrl()));
for (const [name, start] of Object.entries({ MySQL: startMysql, PostgreSQL: startPostgres })) {
  t.test(`on ${name}`, async (t) => {
    const server = await start();
    t.teardown(() => server.stop());
    await upgrade(t, await server.createDatabase(), server.restart);
  });
}

t.test('a store that was restarted after its last old node had stopped', async (t) => {
  const server = await startMysql();
  t.teardown(() => server.stop());
  const url = await server.createDatabase();
  const old = await startOldNode(url);
  await old.call('PUT', '/v1/tags/order');
  const issued = (await old.ids('order', 50_000)).at(-1);
  await old.kill();
  await server.restart();
  const fresh = await startNode(url);
  t.teardown(() => fresh.kill());
  const [id] = await fresh.ids('order');
  t.ok(id > issued && id < 2 ** 31 / 50, `${id}`);
});
