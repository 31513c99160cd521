import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { createRouter } from '../../src/router/index.ts';
import { foldTallies } from '../../src/router/transaction/fold-tallies.ts';
import { Respite } from '../../src/router/transaction/respite.ts';
import { isMariaDb, startMysql } from '../support/mysql.ts';
import { eventually, launchScript, scratchFolder } from '../support/processes.ts';
import { afterStep, transfer } from '../support/router-steps.ts';
import { openRouter, startServers } from '../support/router.ts';

const servers = await startServers(t, 2, { env: { TZ: 'UTC' } });

async function openBank(t, options) {
  const opened = await openRouter(t, servers, { account: { shardKey: 'id', shards: 4 } }, options);
  await opened.db.query('CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0)');
  await opened.db.query('INSERT INTO account (id) VALUES (0), (1), (2), (3)');
  return opened;
}
async function begin(t, db, sql = 'BEGIN') {
  const connection = await db.getConnection();
  t.teardown(() => connection.release());
  await connection.query(sql);
  return connection;
}
const balance = async (db, id) => (await db.query('SELECT balance FROM account WHERE id = ?', [id]))[0][0].balance;
const balances = async (db) => (await db.query('SELECT balance FROM account ORDER BY id'))[0].map((row) => row.balance);
const add = (db, id) => db.query('UPDATE account SET balance = balance + 1 WHERE id = ?', [id]);

await t.test(
  'a router that freezes in a read holds up no DDL, and one that is only slow keeps its snapshot',
  async (t) => {
    const [slow, { config, direct }] = [await openBank(t), await openBank(t)];
    const waited = slow.db.query(
      'SELECT COUNT(*) + 0e0 AS n FROM account WHERE id <> 1 OR SLEEP(IF(id = 1, 12, 0)) = 0',
    );
    const settings = { config, step: 'SUM', signal: 'SIGSTOP', sql: 'SELECT SUM(balance) FROM account' };
    const frozen = launchScript('test/support/router-crash.ts', [JSON.stringify(settings)]);
    t.teardown(() => frozen.kill());
    await eventually(() => frozen.output.stdout.includes('reached'));
    for (const source of [direct.a, direct.b])
      await t.resolves(source('SET lock_wait_timeout = 30; ALTER TABLE segmint_tallies COMMENT "altered"'));
    t.same((await waited)[0], [{ n: 4 }]);
  },
);

await t.test('a transaction that reaches a source late finds it as it was at the first read', async (t) => {
  const { db, open } = await openBank(t);
  const other = await open();
  const reader = await begin(t, db);
  await add(other, 2);
  t.equal(await balance(reader, 2), 1, 'BEGIN alone takes no snapshot');
  await transfer(other, 0, 1);
  await add(other, 2);
  await add(other, 3);
  t.same([await balance(reader, 1), await balance(reader, 3), await balance(reader, 0)], [0, 0, 0]);
  await add(reader, 3);
  t.same(await balances(reader), [0, 0, 1, 2], 'with its own changes');
  await reader.commit();

  const writer = await begin(t, db);
  await writer.query('SAVEPOINT early');
  await add(writer, 2);
  await writer.query('INSERT INTO account SELECT 8, balance / 9 FROM account WHERE id = 2');
  await writer.query('SELECT * FROM account WHERE id = 2 FOR UPDATE');
  await transfer(other, 0, 1);
  t.equal(await balance(writer, 0), -2, 'nor do writes and locking reads');
  await transfer(other, 0, 1);
  t.equal(await balance(writer, 1), 2);
  await writer.query('ROLLBACK TO early');
  t.same(await balances(writer), [-2, 2, 2, 2], 'and the snapshot outlasts a rollback to a savepoint');
});

await t.test('under SERIALIZABLE, a write by ID that finds no row locks out its insert', async (t) => {
  const { db, direct } = await openRouter(t, servers, { o: { shardKey: 'k', shards: 2 } });
  await db.query('CREATE TABLE o (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)');
  const tx = await begin(t, db, 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE');
  await tx.beginTransaction();
  await tx.query('DELETE FROM o WHERE id = 5');
  await t.rejects(direct.b('SET innodb_lock_wait_timeout = 0; INSERT INTO o_1 VALUES (5, 1)'), { errno: 1205 });
});

await t.test('frequent transactions that keep to one source stop using the others, until one does not', async (t) => {
  const { db, open } = await openBank(t, { refreshIntervalMs: 1e6 });
  const other = await open();
  for (let count = 0; count < 210; count++) await db.transaction((tx) => balance(tx, 0));
  const [alone, crowded, next] = [await begin(t, db), await begin(t, db), await begin(t, db)];
  for (const reader of [alone, crowded]) await balance(reader, 0);
  t.equal(db.runtime.sources.get('b').connectionsInUse, 1);
  await add(other, 0);
  await add(other, 1);
  await t.rejects(balance(crowded, 1), { errno: 1213 }, 'it would show the later commit without the earlier');
  await balance(next, 0);
  await add(other, 1);
  t.same([await balance(alone, 1), await balance(next, 1)], [0, 1]);
});

await t.test('after a write under READ COMMITTED, a read still sees one moment of each source', async (t) => {
  const tables = { debit: { shardKey: 'id', shards: 4 }, credit: { shardKey: 'id', shards: 2 } };
  const { db, direct } = await openRouter(t, servers, tables);
  for (const table of Object.keys(tables)) {
    await db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, tag INT, n INT, bits BIT(3) DEFAULT 5, y YEAR)`);
    await db.query(`INSERT INTO ${table} (id, tag, n) VALUES (0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0)`);
  }
  const tx = await begin(t, db, 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
  await tx.beginTransaction();
  await tx.query('UPDATE debit SET n = 100 WHERE id = 1');
  const join =
    'SELECT SUM(d.n + c.n) AS n, COUNT(*) AS pairs FROM debit d JOIN credit c USING (tag) WHERE d.id + 0 < 3';
  const after = async (change) => {
    afterStep('debit_0', () => direct.a(`BEGIN; ${change}; COMMIT`));
    return (await tx.query(join))[0].map(({ n, pairs }) => [Number(n), Number(pairs)]);
  };
  t.same(await after('UPDATE debit_0 SET n = -1; UPDATE credit_0 SET n = 1 WHERE id = 0'), [[100, 3]]);
  t.same(await after('UPDATE debit_0 SET tag = 9; UPDATE credit_0 SET tag = 9 WHERE id = 0'), [[100, 3]]);

  afterStep('^SELECT.*credit_0.*LIMIT 2', () => direct.a('UPDATE credit_0 SET tag = 8'));
  const [page] = await tx.query('SELECT SQL_CALC_FOUND_ROWS id FROM credit WHERE id IN (0, 2) AND tag <> 8 LIMIT 2');
  t.same((await tx.query('SELECT FOUND_ROWS() AS n'))[0], [{ n: page.length }], 'a count is never short of its page');
  for (const [method, more] of [
    ['query', ''],
    ['execute', ''],
    ['query', 'UNION SELECT 0, 0, NULL FROM debit WHERE id = 4'],
  ]) {
    await direct.a('DELETE FROM credit_0 WHERE id < 0');
    afterStep('^[(]*SELECT.*credit_0.*LIMIT', () => direct.a('INSERT INTO credit_0 (id, n) VALUES (-2, 7)'));
    const sql = `SELECT SQL_CALC_FOUND_ROWS id, n, y FROM credit WHERE id IN (?, 0, 2) ${more} ORDER BY id LIMIT 1`;
    const [rows] = await tx[method](sql, [-2]);
    const [[{ found }]] = await tx.query('SELECT FOUND_ROWS() AS found');
    t.same([rows, found], [[{ id: -2, n: 7, y: null }], 3], 'a count is of the same moment as its page');
  }

  const shift = 'BEGIN; UPDATE debit_0 SET n = n - 1; UPDATE debit_2 SET n = n + 1; COMMIT;';
  let isShifting = true;
  const shifted = direct.a(shift.repeat(1500)).finally(() => (isShifting = false));
  const totals = new Set();
  while (isShifting) totals.add((await tx.query('SELECT * FROM debit'))[0].reduce((total, { n }) => total + n, 0));
  await shifted;
  t.same([...totals], [99], 'also with columns that no union keeps');

  await db.query('CREATE FUNCTION same(n INT) RETURNS INT NO SQL RETURN n');
  for (const sql of ['SELECT *, same(n) FROM debit ORDER BY id', 'SELECT * FROM debit WHERE same(id) IN (0, 1, 2)']) {
    afterStep('^[(]*SELECT.*debit_[02].*(LIMIT|ALL)', () => direct.a(shift));
    const [rows] = await tx.query(sql);
    t.equal(
      rows.reduce((total, { n }) => total + n, 0),
      99,
      'and with a stored function',
    );
  }
});

await t.test('under READ COMMITTED, a write or a locking read misses no row that moves meanwhile', async (t) => {
  const setLevel = (level) =>
    Promise.all(servers.map((each) => each.query(`SET GLOBAL TRANSACTION ISOLATION LEVEL ${level}`)));
  await setLevel('READ COMMITTED');
  t.teardown(() => setLevel('REPEATABLE READ'));
  const { db, open } = await openBank(t);
  const other = await open();
  await db.query('UPDATE account SET balance = 7 WHERE id = 1');
  const tx = await begin(t, db);
  const move = (from, to) => other.query('UPDATE account SET id = ? WHERE id = ?', [to, from]);
  afterStep('DELETE.*account_0', () => move(1, 4));
  await t.rejects(tx.query('DELETE FROM account WHERE balance = 7'), { errno: 1213 });
  await tx.rollback();
  for (const [sql, pattern, count] of [
    ['UPDATE account SET balance = 8 WHERE balance = 7', 'UPDATE.*account_0', (header) => header.affectedRows],
    ['SELECT id FROM account WHERE balance = 8 FOR UPDATE', 'account_0.*FOR UPDATE', (rows) => rows.length],
    [
      'UPDATE account SET balance = balance + 1 WHERE balance = 8 LIMIT 1',
      'account_0.*FOR UPDATE',
      (header) => header.affectedRows,
    ],
  ]) {
    await move(4, 5);
    afterStep(pattern, () => move(5, 4));
    t.equal(count((await tx.query(sql))[0]), 1, sql);
  }
  await db.query('CREATE TABLE total (n INT)');
  await move(4, 5);
  afterStep('SUM.*account_0.*SHARE', () => move(5, 4));
  await tx.query('INSERT INTO total SELECT SUM(balance) FROM account');
  t.same((await tx.query('SELECT n FROM total'))[0], [{ n: 9 }], 'nor does a sum that is stored');
});

await t.test('a later commit on one source is never seen without an earlier one on another', async (t) => {
  const { db } = await openBank(t);
  let writing = true;
  const writes = (async () => {
    while (writing) for (const id of [0, 1]) await add(db, id);
  })();
  const leads = new Set();
  for (let count = 0; count < 300; count++) await balances(db).then(([first, second]) => leads.add(first - second));
  writing = false;
  await writes;
  t.same([...leads].sort(), [0, 1]);
});

await t.test('quick reads share snapshots, but each sees its own commit and keeps its own fate', async (t) => {
  const { db, open } = await openBank(t, { refreshIntervalMs: 1e6 });
  const other = await open();
  const { sharedReads } = db.runtime;
  sharedReads.isQuick = () => true;
  const asked = t.capture(sharedReads, 'read', sharedReads.read);
  const reading = async (id) => {
    for (let count = 1; count <= 40; count++) {
      await transfer(other, id, id + 1);
      const all = await balances(db);
      if (all[id + 1] !== count || all[0] + all[1] + all[2] + all[3] !== 0) return all;
    }
  };
  t.same(await Promise.all([0, 2].map(reading)), [undefined, undefined]);
  t.equal(asked().length, 80);

  const connection = await begin(t, db, 'DO 0');
  const ask = (on, condition) =>
    on.query(`SELECT id FROM account WHERE ${condition} ORDER BY id`).then(
      ([rows]) => rows.length,
      (error) => error.errno,
    );
  t.same(await Promise.all([ask(db, 'id + ~0 > 0'), ask(db, 'id >= 0')]), [1690, 4]);
  await Promise.all([ask(connection, "id <> CONCAT(id, 'x')"), ask(db, 'id >= 0')]);
  t.match((await connection.query('SHOW WARNINGS'))[0][0], { Code: 1292 });
  const slow = ask(connection, 'id <> 0 OR SLEEP(IF(id, 0, 60))');
  t.equal(await ask(db, 'id >= 0'), 4, 'a slow one is left behind');
  await db.query(`KILL QUERY ${connection.threadId}`);
  await slow;
  t.ok(
    await eventually(async () =>
      (await servers[0].query('SHOW PROCESSLIST')).every(({ Info }) => !Info?.includes('SLEEP')),
    ),
  );
});

await t.test('commits are held for quick readers only while those keep coming, and not for ever', async (t) => {
  const respite = new Respite();
  const offer = (...times) => [respite.offer(...times), respite.isOn];
  t.equal(offer(0, 1)[1], false, 'for a first reader');
  t.equal(offer(performance.now() + 100, 1)[1], false, 'for a late one');
  t.equal(offer(0, 0)[1], false, 'where no commit is in the way');
  const [holding] = offer(0, 1);
  let underWay = 0;
  const look = () => new Promise(setImmediate).then(() => underWay--);
  const reading = async () => {
    do await (underWay++, respite.use(look));
    while (respite.isOn);
  };
  const readers = [reading(), reading()];
  await holding;
  t.equal(underWay, 0, 'they go on once the last snapshot is open');
  await Promise.all(readers);
});

await t.test('a read waits for the half that a dead router has left prepared', async (t) => {
  const { db, open } = await openBank(t, { refreshIntervalMs: 1e6 });
  const dying = await open();
  afterStep('; COMMIT', () => dying.runtime.sources.close());
  await transfer(dying, 0, 1);
  t.equal((await servers[1].query('XA RECOVER')).length, 1);
  t.same(await balances(db), [-1, 1, 0, 0]);
  t.same(db.runtime.snapshots.lostHalves.losses, []);
});

await t.test('SKIP LOCKED and NOWAIT with a LIMIT lock only what they return', async (t) => {
  const { db } = await openRouter(t, servers, {
    job: { shardKey: 'owner', shards: 4 },
    owner: { shardKey: 'name', shards: 2 },
  });
  await db.query("CREATE TABLE job (id INT, owner VARCHAR(9), state CHAR(4) DEFAULT 'new', PRIMARY KEY (id, owner))");
  await db.query('CREATE TABLE owner (name VARCHAR(9) PRIMARY KEY)');
  await db.query('INSERT INTO job (id, owner) VALUES ?', [Array.from({ length: 60 }, (_, id) => [id, `o'${id % 7}`])]);
  await db.query("INSERT INTO owner VALUES ('o''1')");
  const take = async (tail, { from = 'job', method = 'query', worker = undefined } = {}) => {
    const sql = `SELECT id AS n FROM ${from} WHERE state = ? OR id < 0 ${tail}`;
    return (await (worker ?? (await begin(t, db)))[method](sql, ['new']))[0].map(({ n }) => n);
  };
  t.same(await take('ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED'), [0]);
  t.same(await take('ORDER BY n LIMIT 2 FOR UPDATE SKIP LOCKED', { method: 'execute' }), [1, 2]);
  t.same(await take('ORDER BY 1 DESC LIMIT 1 FOR UPDATE NOWAIT'), [59]);
  await t.rejects(take('ORDER BY id LIMIT 1 FOR UPDATE NOWAIT', { worker: db }), { errno: isMariaDb ? 1205 : 3572 });
  t.same(await take('ORDER BY id LIMIT 1, 2 FOR UPDATE SKIP LOCKED'), [4, 5]);
  const from = 'job LEFT JOIN owner ON owner.name = job.owner';
  t.same(await take('ORDER BY id LIMIT 3 FOR UPDATE SKIP LOCKED', { from }), [6, 7, 8]);
  t.equal((await take('LIMIT 30 FOR UPDATE SKIP LOCKED')).length, 30);
  const worker = await begin(t, db);
  await worker.query("INSERT INTO job (id, owner) VALUES (100, 'x')");
  t.equal((await take('ORDER BY id LIMIT 99 FOR UPDATE SKIP LOCKED', { worker })).length, 21, 'the rest, and its own');
  t.same(await take('LIMIT 1 FOR UPDATE SKIP LOCKED', { worker: db }), []);
});

await t.test('so do they in a subquery, and the statement around it locks no other row', async (t) => {
  for (const shardKey of ['id', 'owner']) {
    const { db } = await openRouter(t, servers, { job: { shardKey, shards: 4 } });
    await db.query('CREATE TABLE job (id INT PRIMARY KEY, owner INT NOT NULL, worker INT)');
    await db.query('CREATE TABLE done (id INT PRIMARY KEY)');
    await db.query('INSERT INTO job (id, owner) VALUES ?', [Array.from({ length: 400 }, (_, id) => [id, id % 7])]);
    const first = (limit, items = 'id') =>
      `SELECT ${items} FROM job WHERE worker IS NULL ORDER BY id LIMIT ${limit} FOR UPDATE SKIP LOCKED`;
    const workers = [];
    const work = async (sql, method = 'query') => {
      const worker = await begin(t, db, 'SET innodb_lock_wait_timeout = 1');
      workers.push(worker);
      await worker.beginTransaction();
      const [outcome] = await worker[method](sql, sql.includes('?') ? [workers.length] : []);
      return outcome.affectedRows ?? outcome.map(({ id }) => id).sort((a, b) => a - b);
    };
    t.equal(await work(`UPDATE job JOIN (${first(2)}) AS next USING (id) SET worker = ?`), 2);
    t.equal(await work(`UPDATE (${first(3, 'id AS n')}) x, job j SET j.worker = ? WHERE x.n = j.id`, 'execute'), 3);
    t.equal(await work(`UPDATE job SET worker = ? WHERE id IN (SELECT id FROM (${first(1, '*')}) x)`), 1);
    t.equal(await work(`DELETE job FROM job JOIN (${first(1)}) x ON x.id = job.id`), 1);
    t.same(await work(`WITH x AS (${first(2)}) SELECT job.id FROM x JOIN job USING (id) FOR UPDATE`), [7, 8]);
    t.equal(await work(`INSERT INTO done ${first(2)}`), 2);
    t.same(await work(`SELECT * FROM (${first('1, 2')}) x`), [12, 13]);
    t.equal((await db.query('SELECT id FROM job FOR UPDATE SKIP LOCKED'))[0].length, 400 - 14);
    for (const worker of workers) await worker.commit();
    const [rows] = await db.query('SELECT worker FROM job WHERE id < 8 ORDER BY id');
    t.same(
      rows.map(({ worker }) => worker),
      [1, 1, 2, 2, 2, 3, null],
    );
    await db.query('DELETE FROM job WHERE id >= 10');
    t.match(await db.query(`UPDATE job JOIN (${first(5)}) x USING (id) SET worker = 9`), [{ affectedRows: 3 }]);
    t.match(await db.query(`UPDATE job JOIN (${first(5)}) x USING (id) SET worker = 8`), [{ affectedRows: 0 }]);
  }
});

await t.test('a queue is read along its index, however long the backlog', async (t) => {
  const { db, direct } = await openRouter(t, servers, { job: { shardKey: 'owner', shards: 2 } });
  await db.query('CREATE TABLE job (id INT PRIMARY KEY, owner INT NOT NULL, due INT, KEY (due))');
  await db.query('INSERT INTO job VALUES ?', [Array.from({ length: 2000 }, (_, id) => [id, id % 7, -id])]);
  await db.query('ANALYZE TABLE job');
  const scanned = async () => Number((await direct.a("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'"))[0].Value);
  const take = async () => (await db.query('SELECT id FROM job ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED'))[0];
  await take();
  const before = await scanned();
  t.same(await take(), [{ id: 1999 }]);
  // MariaDB has no ORDER_INDEX.
  if (!isMariaDb) t.ok((await scanned()) - before < 500, 'no shard is scanned');
});

await t.test('a join that locks takes only the rows that match, as they are once it has them', async (t) => {
  const { db } = await openRouter(t, servers, {
    job: { shardKey: 'id', shards: 4 },
    owner: { shardKey: 'id', shards: 2 },
  });
  await db.query('CREATE TABLE job (id INT PRIMARY KEY, owner INT)');
  await db.query('CREATE TABLE owner (id INT PRIMARY KEY, n INT DEFAULT 0)');
  await db.query('INSERT INTO job VALUES (1, 4), (2, 6)');
  await db.query('INSERT INTO owner (id) VALUES ?', [Array.from({ length: 200 }, (_, id) => [id])]);
  const free = async () => (await db.query('SELECT id FROM owner FOR UPDATE SKIP LOCKED'))[0].length;
  for (const level of ['REPEATABLE READ', 'READ COMMITTED'])
    for (const sql of [
      'UPDATE job JOIN owner ON owner.id = job.owner SET n = n + 1 WHERE job.id = 1',
      'UPDATE owner SET n = n + 1 WHERE id IN (SELECT owner FROM job WHERE id = 1)',
      'SELECT n FROM owner JOIN job ON owner.id = job.owner WHERE job.id = 1 FOR UPDATE',
    ]) {
      const [rival, worker] = [await begin(t, db), await begin(t, db, `SET TRANSACTION ISOLATION LEVEL ${level}`)];
      await worker.beginTransaction();
      await rival.query('UPDATE job SET owner = owner + 1 WHERE id = 1');
      const waiting = worker.query(sql);
      await rival.commit();
      await waiting;
      t.equal(await free(), 199, `${level}: ${sql}`);
      await worker.commit();
      for (const each of [rival, worker]) each.release();
    }
  const [changed] = await db.query('SELECT id FROM owner WHERE n = 1 ORDER BY id');
  t.same(changed, [{ id: 5 }, { id: 6 }, { id: 8 }, { id: 9 }]);
});

await t.test('a source that comes back without its half is reported, and reads go on', async (t) => {
  const { db, direct, open, config } = await openBank(t, { refreshIntervalMs: 1e6 });
  const { lostHalves } = db.runtime.snapshots;
  await transfer(db, 0, 1);
  await Promise.all(db.runtime.sources.all.map(foldTallies));
  await lostHalves.check();
  t.same([lostHalves.losses, (await direct.a('SELECT * FROM segmint_tallies WHERE slot > 0')).length], [[], 0]);

  await direct.b('CREATE TABLE backup LIKE segmint_tallies; INSERT INTO backup SELECT * FROM segmint_tallies');
  await transfer(db, 0, 1);
  await transfer(db, 1, 0, 5);
  await direct.b(`DELETE FROM segmint_tallies; INSERT INTO segmint_tallies SELECT * FROM backup;
    UPDATE account_1 SET balance = 1 WHERE id = 1`);
  const other = await open();
  t.same(await Promise.all([db, other].map(balances)), Array(2).fill([3, 1, 0, 0]));
  await lostHalves.check().then(() => lostHalves.check());
  t.match(lostHalves.losses, [{ commits: 2, message: /Source b has lost its half of 2 committed transactions/ }]);

  const file = join(scratchFolder(), 'shards.json');
  writeFileSync(file, JSON.stringify(config));
  const { code, stdout } = await launchScript('src/cli/main.ts', ['doctor', '--shard-file', file]).exited;
  t.match([code, stdout], [1, /failed +transactions across sources: Source b has lost/]);
  await direct.a(/UPDATE segmint_tallies.*/.exec(stdout)[0]);
  await lostHalves.check();
  t.same(lostHalves.losses, []);
});

await t.test('a shard file whose sources have changed places is refused', async (t) => {
  const { config, direct, open } = await openRouter(t, [...servers, servers[0]], { t: { shardKey: 'k', shards: 3 } });
  await (await open()).query('CREATE TABLE t (k INT PRIMARY KEY)');
  await open();
  const { a, b, c } = config.sources;
  const opens = (sources) =>
    createRouter({ config: { ...config, sources }, onWarning: () => {} }).then((db) => db.end());
  await t.rejects(opens({ b, a, c }), { code: 'SEGMINT_BAD_CONFIG', message: /Put a first/ });
  await t.rejects(opens({ b, c }), /Put a first/);
  await t.rejects(opens({ a, b: c, c: b }), /source b has been source c/);
  await t.resolves(opens({ a, c, b }));
  for (const source of Object.values(direct)) await source('DROP TABLE segmint_source');
  await t.rejects(opens({ b, a, c }), /Put a first/, 'also when an earlier release recorded the layouts');
});

await t.test('copies of a broadcast table are compared before they are used', async (t) => {
  const create = (rows, type = 'INT') => `CREATE TABLE c (k INT, n ${type}); INSERT INTO c VALUES ${rows}`;
  const opens = (other) => {
    const before = ({ a, b }) => Promise.all([a(create('(1, 1), (2, NULL)')), b(other)]);
    return openRouter(t, servers, { c: { broadcast: true } }, { before });
  };
  await t.rejects(opens(create('(1, 1), (2, 0)')), /copies of the broadcast table c hold different rows/);
  await t.rejects(opens(create('(1, 1), (2, NULL)', 'CHAR(1)')), /have different columns/);
  await t.resolves(opens(create('(2, NULL), (1, 1)')));
});

await t.test("a source in another zone follows the first's daylight saving, or is refused", async (t) => {
  const berlin = await startMysql({ env: { TZ: 'Europe/Berlin' } });
  t.teardown(() => berlin.stop());
  const opens = (on) => openRouter(t, on, { t: { shardKey: 'k', shards: 2 } });
  const times = async (on) => {
    const { db } = await opens(on);
    await db.query('CREATE TABLE t (k INT PRIMARY KEY, at TIMESTAMP NULL)');
    await db.query("INSERT INTO t VALUES (0, '2020-01-01'), (1, '2020-01-01'), (2, '2020-07-01'), (3, '2020-07-01')");
    const [rows] = await db.query('SELECT UNIX_TIMESTAMP(at) % 86400 DIV 3600 AS hour FROM t ORDER BY k');
    return rows.map(({ hour }) => Number(hour));
  };
  t.same(await times([servers[0], berlin]), [0, 0, 0, 0]);
  await t.rejects(times([berlin, servers[0]]), { code: 'SEGMINT_BAD_CONFIG', message: /another time zone/ });

  const lastSunday = (year, month) => Date.UTC(year, month, 31 - new Date(Date.UTC(year, month, 31)).getUTCDay(), 1);
  const changes = Array.from({ length: 39 }, (_, at) => [
    [1, lastSunday(1999 + at, 2) / 1000, 1],
    [1, lastSunday(1999 + at, 9) / 1000, 0],
  ]);
  await servers[0].query(
    `INSERT INTO time_zone VALUES (1, 'N'); INSERT INTO time_zone_name VALUES ('Europe/Berlin', 1);
    INSERT INTO time_zone_transition_type VALUES (1, 0, 3600, 0, 'CET'), (1, 1, 7200, 1, 'CEST');
    INSERT INTO time_zone_transition VALUES ?`,
    [changes.flat()],
    'mysql',
  );
  t.same(await times([berlin, servers[0]]), [23, 23, 22, 22]);
});

await t.test('a source that is frozen or down stops no transaction that does not need it', async (t) => {
  const { db } = await openBank(t);
  const work = () => db.transaction(async (tx) => (await add(tx, 0), balance(tx, 0)));
  await work();
  servers[1].process.child.kill('SIGSTOP');
  t.same([await work(), await work()], [2, 3]);
  await servers[1].stop();
  t.equal(await work(), 4);
  const connection = await begin(t, db, 'START TRANSACTION WITH CONSISTENT SNAPSHOT');
  t.equal(await balance(connection, 0), 4);
  await t.rejects(balances(db), { code: 'SEGMINT_UNAVAILABLE', message: /Source b.*account_1/ });
});
