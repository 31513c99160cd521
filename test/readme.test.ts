import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { createClient } from '../src/client/index.ts';
import { createRouter } from '../src/router/index.ts';
import { clientOptions } from './support/dump.ts';
import { isMariaDb, programs, startMysql } from './support/mysql.ts';
import { call, segmint, startNode } from './support/node.ts';
import { eventually, root, run, scratchFolder } from './support/processes.ts';

// The URL, the command, the shard file and the SQL are read from the README, and only the hosts are changed.
const readme = readFileSync(join(root, 'README.md'), 'utf8');
const server = await startMysql({ stock: true });

const RIGHTS = 'SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, CREATE TEMPORARY TABLES';
process.env.DB_PASSWORD = 'p@ss/word';
await server.query(`CREATE DATABASE ids; CREATE DATABASE shop_a; CREATE DATABASE shop_b;
  CREATE USER segmint@'127.0.0.1' IDENTIFIED BY 'secret', app@'127.0.0.1' IDENTIFIED BY '${process.env.DB_PASSWORD}';
  GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER ON ids.* TO segmint@'127.0.0.1';
  GRANT ${RIGHTS} ON shop_a.* TO app@'127.0.0.1'; GRANT ${RIGHTS} ON shop_b.* TO app@'127.0.0.1'`);
if (!isMariaDb) await server.query("GRANT XA_RECOVER_ADMIN ON *.* TO app@'127.0.0.1'");

const address = `127.0.0.1:${server.port}`;
const storeUrl = /SEGMINT_DATABASE_URL=(\S+)/.exec(readme)[1].replace('127.0.0.1', address);
const config = join(scratchFolder(), 'shards.yaml');
writeFileSync(config, /```yaml\n([^`]*)/.exec(readme)[1].replace(/db-(\w)\/shop/g, `${address}/shop_$1`));
const [, firstScreen] = /shop -e '([^']*)'/.exec(readme);
const [insert, select] = [...readme.matchAll(/db\.query\('([^']*)'/g)].map(([, sql]) => sql);

const command = /npx segmint (tag create .*)/.exec(readme)[1].split(' ');
const created = await segmint(command, { SEGMINT_DATABASE_URL: storeUrl });
if (created.code !== 0) throw new Error(created.stderr);
const nodes = await Promise.all(
  [{ SEGMINT_SHARD_FILE: config, SEGMINT_MYSQL_PORT: '0' }, {}].map((env) =>
    startNode(storeUrl, { ...env, SEGMINT_ADMIN_TOKEN: undefined }),
  ),
);
const ids = createClient({ urls: nodes.map(({ url }) => url) });
const warnings = [];
const open = () => createRouter({ config, ids, onWarning: (warning) => warnings.push(warning) });
const db = await open();
t.teardown(async () => {
  await db.end();
  await ids.close();
  await Promise.all(nodes.map((node) => node.kill()));
  await server.stop();
});

await t.test('the mysql client makes a split table, and reads it', async (t) => {
  const login = clientOptions({ port: nodes[0].listening.mysqlPort });
  t.match((await run(programs.client, [...login, 'shop_a', '-e', firstScreen])).stdout, '2\t42');
  t.match(await server.query('SELECT id FROM shop_a.orders_8 UNION ALL SELECT id FROM shop_b.orders_7'), { length: 2 });
  await db.query('DELETE FROM orders');
});

const drawn = [];
async function use(t, router, rounds) {
  for (const { url } of nodes) {
    // More than a node holds, so that it must reach the database.
    const { body } = await eventually(async () => {
      const answer = await call(url, 'POST', '/v1/tags/order/ids?count=50000', undefined, {});
      return answer.status === 200 && answer;
    });
    for (const id of body.ids) drawn.push(id);
  }
  await router.query(insert, [7, 8]);
  const [rows] = await router.query(select);
  t.same(rows.map(Object.values).sort(), [
    [7, rounds],
    [8, rounds],
  ]);
  const [orders] = await router.query('SELECT id FROM orders');
  for (const all of [drawn, orders.map(({ id }) => id)]) t.equal(new Set(all).size, all.length, 'no ID repeats');
  t.same(warnings, []);
}

t.test('two nodes serve IDs, and a split table is written and read', (t) => use(t, db, 1));

t.test('the same processes go on after a restart', async (t) => {
  await server.restart('SIGTERM');
  await use(t, db, 2);
});

t.test('a new router starts after a crash', async (t) => {
  await server.restart('SIGKILL');
  const fresh = await open();
  t.teardown(() => fresh.end());
  await use(t, fresh, 3);
});
