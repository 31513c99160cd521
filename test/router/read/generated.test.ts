import t from 'tap';
import { planAsLarge } from '../../conformance/as-large.ts';
import { runGenerated } from '../../conformance/generated.ts';
import { collect, judge } from '../../conformance/judge.ts';
import { startServers } from '../../support/router.ts';
import { openShop } from './shop.ts';

const servers = await startServers(t, 2);

for (const seed of [1, 2, 3]) {
  await t.test(`generated reads and writes agree with unsplit tables, seed ${seed}`, async (t) => {
    // The later seeds get the plans of large tables.
    if (seed > 1) t.teardown(planAsLarge());
    for (const results of await Promise.all(
      [servers, [servers[1]]].map((some) => collect(runGenerated(seed, some, 150))),
    )) {
      t.strictSame(
        results.filter(({ verdict }) => verdict === 'wrong' || verdict === 'refused'),
        [],
      );
      t.ok(results.filter(({ verdict }) => verdict === 'right').length > 140);
    }
  });
}

await t.test('the judge notices a difference', async (t) => {
  const rig = await openShop(t, servers);
  const verdictWith = async (sent, sql) => {
    const db = {
      query: (request, params) => rig.db.query(request.sql === sql ? { ...request, sql: sent } : request, params),
    };
    return (await judge({ ...rig, db }, { sql })).verdict;
  };
  const sql = 'SELECT id, status FROM orders ORDER BY status LIMIT 3, 4';
  t.equal(
    await verdictWith('SELECT id, status FROM orders ORDER BY status, id DESC LIMIT 4', sql),
    'right',
    'ties are free',
  );
  t.equal(await verdictWith('SELECT id, status FROM orders ORDER BY status DESC LIMIT 4', sql), 'wrong');
  t.equal(await verdictWith('SELECT id AS n, status FROM orders ORDER BY status LIMIT 4', sql), 'wrong');
  t.equal(await verdictWith('SELECT id FROM orders ORDER BY id DESC', 'SELECT id FROM orders ORDER BY id'), 'wrong');
  t.equal(await verdictWith('DELETE FROM users WHERE user_id = 1', 'DELETE FROM users WHERE user_id = 2'), 'wrong');
  t.equal(await verdictWith('UPDATE users SET boss = boss', 'UPDATE users SET boss = boss LIMIT 1'), 'wrong');
});
