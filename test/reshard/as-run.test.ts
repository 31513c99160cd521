import mysql from 'mysql2/promise';
import t from 'tap';
import { reshardStatuses, rollBackReshard, startReshard } from '../../src/reshard/index.ts';
import { createRouter } from '../../src/router/index.ts';
import { sleep } from '../../src/waiting.ts';
import { isMariaDb } from '../support/mysql.ts';
import { numbers } from '../support/numbers.ts';
import { eventually } from '../support/processes.ts';
import { foundAt, lagOf } from '../../src/mysql/replicas.ts';
import { startReplicatedPair } from '../support/replication.ts';
import { openRouter } from '../support/router.ts';
import { objectsOf, reshardFully, shardRows } from './support.ts';

const pair = await startReplicatedPair({ stock: true });
t.teardown(pair.stop);
const { primary, replica } = pair;

/** As the runbook lists them. MariaDB lets anyone refer to a table. */
const rights = ['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'CREATE', 'DROP', 'CREATE TEMPORARY TABLES']
  .concat('ALTER', 'TRIGGER', 'LOCK TABLES')
  .concat(isMariaDb ? [] : 'REFERENCES');

const { db, config, direct } = await openRouter(
  t,
  [primary, primary],
  { t: { shards: 1, shardKey: 'name' } },
  {
    before: ({ a }) =>
      a(`CREATE TABLE t (name VARCHAR(20) PRIMARY KEY, n INT) COLLATE utf8mb4_unicode_ci;
        INSERT INTO t (name, n) SELECT CONCAT('Ü', seq), seq FROM ${numbers(1, 60)}`),
  },
);
await db.end();
await primary.query(`SET GLOBAL sql_safe_updates = 1 ${isMariaDb ? '' : ', GLOBAL sql_require_primary_key = 1'}`);

let accounts = 0;
async function openWith(t, granted) {
  const user = `user${++accounts}`;
  const urls = Object.entries(config.sources);
  await primary.query(
    [
      `CREATE USER ${user}@localhost`,
      ...urls.map(([, url]) => `GRANT ${granted} ON ${new URL(url).pathname.slice(1)}.* TO ${user}@localhost`),
      ...(isMariaDb ? [] : [`GRANT XA_RECOVER_ADMIN ON *.* TO ${user}@localhost`]),
    ].join(';'),
  );
  const sources = Object.fromEntries(urls.map(([name, url]) => [name, url.replace('root', user)]));
  const router = await createRouter({ config: { ...config, sources }, onWarning: () => {} });
  t.teardown(() => router.end());
  return router;
}

t.test('a missing setting or right is named before the job is recorded', async (t) => {
  const state = async () => [await objectsOf(direct), await direct.a('SELECT * FROM segmint_layouts')];
  const before = await state();
  const isRefused = async (granted, message) => {
    const router = await openWith(t, granted);
    await t.rejects(startReshard(router, 't', { shards: 2 }), { code: 'SEGMINT_FORBIDDEN', message }, message);
    await router.end();
  };
  await isRefused(rights, 'needs log_bin_trust_function_creators = 1');
  await primary.query("SET GLOBAL log_bin_trust_function_creators = 1, GLOBAL binlog_format = 'STATEMENT'");
  await isRefused(rights, 'needs a binlog_format of ROW or MIXED');
  await primary.query('SET GLOBAL binlog_format = DEFAULT');
  for (const right of rights.slice(1)) {
    const others = rights.filter((each) => each !== right);
    await isRefused(others, `needs the ${right} privilege on source a`);
  }
  t.same(await state(), before);
});

t.test('the copier slows while a replica lags or a source is loaded, and goes on when that has passed', async (t) => {
  const { db } = await openRouter(t, [primary], { big: { shards: 1, shardKey: 'id' } });
  await db.query('CREATE TABLE big (id INT PRIMARY KEY)');
  await db.query(`INSERT INTO big SELECT seq FROM ${numbers(1, 3000)}`);
  const lines = [];
  const said = (pattern) => eventually(() => pattern.test(lines.at(-1)), 30_000);
  const copied = async () => (await reshardStatuses(db))[0].rowsCopied;

  // Under this lock the replica receives the log, and applies none of it.
  const blocker = await mysql.createConnection(replica.url());
  t.teardown(() => blocker.destroy());
  await blocker.query('FLUSH TABLES WITH READ LOCK');
  const options = { shards: 2, rate: 1000, maxLag: 1, maxLoad: 8, onProgress: (line) => lines.push(line) };
  const stopped = t.rejects(startReshard(db, 'big', options), /being rolled back|ended by another/);
  await said(new RegExp(`Slowed: the replica \\S+:${replica.port} of source a is \\d+ s behind`));
  t.match(await reshardStatuses(db), [{ isRunning: true }]);
  const before = await copied();
  await sleep(1000);
  t.ok((await copied()) <= before + 100, 'at most one batch is copied where ten were due');

  const crowd = Array.from({ length: 10 }, () => primary.query('DO SLEEP(60)'));
  await blocker.query('UNLOCK TABLES');
  await said(/Slowed: source a is running \d+ statements/);
  for (const { id } of await primary.query("SELECT id FROM information_schema.processlist WHERE info = 'DO SLEEP(60)'"))
    await primary.query(`KILL QUERY ${id}`);
  await Promise.allSettled(crowd);
  await said(/^Copied .* left$/);
  await Promise.all([stopped, rollBackReshard(db, 'big')]);
});

t.test('a replica that only names itself is not sent the password', { skip: isMariaDb }, async (t) => {
  await replica.query(`SET sql_log_bin = 0; SET @was = @@super_read_only; SET GLOBAL super_read_only = 0;
    CREATE USER watcher IDENTIFIED BY 'secret'; GRANT REPLICATION CLIENT ON *.* TO watcher; SET GLOBAL super_read_only = @was`);
  const elsewhere = new URL('mysql://watcher:secret@db-a/shop');
  const found = foundAt('127.0.0.1', replica.port, elsewhere);
  await t.rejects(lagOf(found, elsewhere), /asks for the password itself/);
  t.type(await lagOf({ host: '127.0.0.1', port: replica.port }, elsewhere), 'number', 'one that is named is');
  t.type(await lagOf(found, elsewhere), 'number', 'and from then on a proof will do');
  t.notOk(foundAt('localhost', 1, new URL(primary.url('shop'))).isUnproven);
  t.notOk(foundAt('db-b', 1, new URL(`${elsewhere}?ssl=true`)).isUnproven);
});

t.test('the listed rights are enough on a strict server, and its replica ends with the same rows', async (t) => {
  const router = await openWith(t, rights);
  const expected = new Map(Array.from({ length: 60 }, (_, at) => [`Ü${at + 1}`, at + 1]));
  let resharding = true;
  const writing = (async () => {
    for (let n = 1; resharding; n++) {
      await router.query('INSERT INTO t (name, n) VALUES (?, 0)', [`new${n}`]);
      await router.query('UPDATE t SET n = ? WHERE name = ?', [n, `NEW${n}`]);
      await router.query('DELETE FROM t WHERE name = ?', [`u${2 * n}`]);
      expected.set(`new${n}`, n).delete(`Ü${2 * n}`);
      await sleep(50);
    }
  })();
  const moves = reshardFully(router, 't', { shards: 2 }).then(() => reshardFully(router, 't', { shards: 4 }));
  await Promise.all([writing, moves.finally(() => (resharding = false))]);
  t.same(await reshardStatuses(router), []);

  const stored = await shardRows(direct, 't', 4);
  t.same(stored.flatMap((rows) => rows.map(({ name, n }) => [name, n])).sort(), [...expected].sort());
  await pair.stopReplication();
  const onReplica = Object.fromEntries(
    Object.entries(config.sources).map(([name, url]) => [
      name,
      (sql) => replica.query(sql, [], new URL(url).pathname.slice(1)),
    ]),
  );
  t.same(await shardRows(onReplica, 't', 4), stored);
  t.same(await objectsOf(onReplica), ['a.t_0', 'a.t_2', 'b.t_1', 'b.t_3']);
});
