import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import t from 'tap';
import { Link } from '../../src/router/backend/link.ts';
import { tablesOn } from '../support/ddl.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually, launchScript } from '../support/processes.ts';
import { afterStep } from '../support/router-steps.ts';
import { openRouter, startServers } from '../support/router.ts';

/** At how many places each statement is stopped. The most that any has is under 40. */
const stops = Number(process.env.SEGMINT_DDL_STOPS ?? 1);
const servers = await startServers(t);
const split = { shardKey: 'k', shards: 3 };
const keys = [0, 1, 2, 3, 4, 5];

async function shop(t, options = {}) {
  const opened = await openRouter(t, servers, { t: split, u: split }, { refreshIntervalMs: 100, ...options });
  const { db, direct } = opened;
  const reset = async () => {
    await db.query('DROP TABLE IF EXISTS t, u, v, plain');
    await db.query('CREATE TABLE t (k INT NOT NULL, a INT, b INT, price DECIMAL(6, 2), KEY (k))');
    await db.query('INSERT INTO t VALUES ?', [keys.map((k) => [k, k + 10, k + 20, 1.25])]);
    await db.query('CREATE TABLE plain SELECT 7 AS k');
  };
  /** Every physical table's definition, and what the router gives, once no DDL is under way. */
  const state = async () => {
    await eventually(async () => (await direct.a('SELECT id FROM segmint_ddl')).length === 0);
    const found = [];
    for (const [source, query] of Object.entries(direct)) {
      const names = await tablesOn({ query });
      const shown = await query([...names.map((name) => `SHOW CREATE TABLE ${name}`), 'DO 1; DO 1'].join(';'));
      found.push(source, ...shown.slice(0, -2).map(([row]) => row['Create Table']));
    }
    await db.runtime.catalog.refresh();
    for (const table of ['t', 'u', 'v', 'plain'])
      found.push(await rowsOf(db, `SELECT * FROM ${table} ORDER BY k`).catch(({ errno }) => errno));
    return found;
  };
  await reset();
  return { ...opened, reset, state };
}

const rowsOf = async (db, sql) => (await db.query(sql))[0];
const narrowing = 'ALTER TABLE t MODIFY price DECIMAL(5, 1), DROP b, ADD UNIQUE (k, price)';

/** Runs DDL on a router that loses every connection once its nth change is made. Gives how many it made. */
async function stoppedAt(router, sql, nth) {
  const { query } = Link.prototype;
  const { sources } = router.runtime;
  let changes = 0;
  Link.prototype.query = async function (text, ...rest) {
    const answer = await query.call(this, text, ...rest);
    const isChange = /^(ALTER|RENAME|CREATE|DROP|TRUNCATE|INSERT|REPLACE|UPDATE|DELETE)/.test(text);
    if (isChange && sources.all.includes(this.source) && ++changes === nth) await sources.close();
    return answer;
  };
  await router.query(sql).catch((error) => (changes >= nth ? undefined : Promise.reject(error)));
  Link.prototype.query = query;
  await router.end();
  return changes;
}

t.test('wherever a statement stops, another router leaves all of it or none', async (t) => {
  const { open, reset, state } = await shop(t);
  const before = await state();
  let seed = 7;
  for (const sql of [
    narrowing,
    'ALTER TABLE t ADD UNIQUE (k, a), ADD c INT',
    'ALTER TABLE t ADD UNIQUE (k, a), DROP b',
    ...(stops === 1
      ? []
      : [
          'CREATE TABLE u (k INT)',
          'ALTER TABLE t DROP b',
          'ALTER TABLE t CHANGE b a INT AFTER k, CHANGE a b INT AFTER a',
          'TRUNCATE t',
          'DROP TABLE t, plain',
          'CREATE TABLE u SELECT k + 1 AS k FROM t',
        ]),
    'RENAME TABLE t TO v, plain TO u',
  ]) {
    const count = await stoppedAt(await open(), sql, Infinity);
    const after = await state();
    t.notSame(after, before);
    await reset();
    const places = Array.from({ length: count }, (_, at) => at + 1);
    while (places.length > stops) places.splice((seed = (seed * 48271) % 2147483647) % places.length, 1);
    for (const nth of places) {
      await stoppedAt(await open(), sql, nth);
      const found = await state();
      const isUndone = isDeepStrictEqual(found, before);
      t.strictSame(found, isUndone ? before : after, `${sql}, ${isUndone ? 'undone' : 'finished'} from ${nth}`);
      if (!isUndone) await reset();
    }
  }
});

t.test('a router that is killed or frozen', async (t) => {
  const crash = async (signal, sql, step, wanted) => {
    const { db, config, state } = await shop(t);
    const before = await state();
    const router = launchScript('test/support/ddl-crash.ts', [JSON.stringify({ config, sql, step, signal })]);
    await eventually(() => router.output.stdout.includes('reached'));
    // Where the statement is to be finished, this row would keep a shard that is not held from following.
    const late = await db.query('INSERT INTO t (k, price) VALUES (0, 1.26)').catch(({ errno }) => errno);
    await db.query('DELETE FROM t WHERE a IS NULL');
    const found = await state();
    if (wanted === 'undone') t.same(found, before, `${signal} undoes ${sql}`);
    else if (sql === narrowing) t.same([late, found.at(-4)], [1062, keys.map((k) => ({ k, a: k + 10, price: '1.3' }))]);
    else t.same(found.at(-4), []);
    if (signal === 'SIGKILL') return;
    t.match((await router.kill('SIGCONT')).stdout, 'failed');
    t.same(await state(), found, 'it changes nothing when it wakes');
  };
  await Promise.all([
    crash('SIGKILL', narrowing, '^ALTER TABLE `segmint_held', 'finished'),
    crash('SIGSTOP', 'TRUNCATE t', '^TRUNCATE', 'finished'),
    crash('SIGSTOP', 'CREATE UNIQUE INDEX pair ON t (k, a)', 'ON `t_1`', 'undone'),
  ]);
});

t.test('statements meanwhile get right answers and lose no rows, and DDL takes turns', async (t) => {
  const { db, open, state } = await shop(t);
  const [other, user] = [await open(), await open()];
  let running = true;
  t.teardown(() => (running = false));
  let stored = keys.length;
  const faults = [];
  const write = async () => {
    await user.query('INSERT INTO t (k, price) VALUES (?, 1), (?, 1)', [stored, stored + 1]);
    stored += 2;
  };
  const read = async () => {
    const least = stored;
    const rows = await rowsOf(user, 'SELECT * FROM t');
    const wrong = rows.filter(({ k, a, price }) => (k < keys.length ? a !== k + 10 : Number(price) !== 1));
    if (rows.length < least || wrong.length > 0) faults.push([rows.length, least, wrong[0]]);
  };
  const loops = [write, read].map(async (work) => {
    while (running) await work().catch((error) => faults.push(error.message));
  });
  const outcomes = await Promise.allSettled([db, other].map((router) => router.query('ALTER TABLE t ADD c INT FIRST')));
  t.same(outcomes.map(({ reason }) => reason?.errno).sort(), [1060, undefined]);
  await Promise.all([db.query(narrowing), other.query('ALTER TABLE t DROP c')]);
  await db.query('RENAME TABLE t TO v, v TO t, plain TO v');
  await db.query('ALTER TABLE t ADD d INT AFTER k');
  running = false;
  await Promise.all(loops);
  t.same([faults, (await state()).at(-4).length], [[], stored]);
});

t.test('a read while shards differ gives the old table or the new one', async (t) => {
  const { db, open } = await openRouter(t, servers, { t: { ...split, shards: 2 } });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, a INT, b INT)');
  await db.query('INSERT INTO t VALUES (0, 10, 20), (1, 11, 21)');
  const other = await open();
  const reads = ['SELECT * FROM t', 'SELECT * FROM t ORDER BY k', 'SELECT DISTINCT * FROM t', 'SELECT t.*, 1 FROM t'];
  const readAll = () => Promise.all(reads.map(async (sql) => (await rowsOf(other, sql)).toSorted((x, y) => x.k - y.k)));
  for (const change of ['ADD c INT DEFAULT 5 FIRST', 'MODIFY a INT AFTER b', 'DROP c', 'RENAME COLUMN a TO z']) {
    await other.runtime.catalog.refresh();
    const before = await readAll();
    let meanwhile;
    afterStep('^ALTER TABLE `t_1`', () => Promise.race([(meanwhile = readAll()), sleep(100)]));
    await db.query(`ALTER TABLE t ${change}`);
    const found = await meanwhile;
    await other.runtime.catalog.refresh();
    const after = await readAll();
    for (const [at, rows] of found.entries())
      t.strictSame(rows, isDeepStrictEqual(rows, before[at]) ? before[at] : after[at], `${change}: ${reads[at]}`);
  }
});

t.test('a row that is written while the statement runs can fail it, and is kept', async (t) => {
  const { db, open, state } = await shop(t);
  const other = await open();
  const before = await state();
  for (const change of ['ADD UNIQUE pair (k, a)', 'ADD UNIQUE pair (k, a), DROP b']) {
    afterStep('^ALTER TABLE `t_1`', () => other.query('INSERT INTO t VALUES (0, 10, -1, 0)'));
    await t.rejects(db.query(`ALTER TABLE t ${change}`), { errno: 1062, message: /pair'/ });
    t.match(await db.query('DELETE FROM t WHERE b = -1'), [{ affectedRows: 1 }]);
    t.same(await state(), before);
  }
});

t.test('an ALTER that MySQL makes online holds no shard', async (t) => {
  const { db } = await shop(t);
  const { query } = Link.prototype;
  const sent = [];
  Link.prototype.query = function (sql, ...rest) {
    return (sent.push(sql), query.call(this, sql, ...rest));
  };
  await db.query('ALTER TABLE t ADD s VARCHAR(9), ALGORITHM = INSTANT');
  await db.query('ALTER TABLE t ADD PRIMARY KEY (k), MODIFY s VARCHAR(20), MODIFY a INT NOT NULL, DROP b, LOCK = NONE');
  await db.query('ALTER TABLE t MODIFY a BIGINT, MODIFY price DECIMAL(9, 3)');
  await db.query('ALTER TABLE t ADD UNIQUE one (k, a), ADD j JSON');
  await db.query('ALTER TABLE t DROP INDEX one, ADD n INT NOT NULL DEFAULT 0, ADD UNIQUE (k, s, n), CHANGE j doc JSON');
  await db.query('CREATE TABLE u (k INT) PARTITION BY RANGE (k) (PARTITION low VALUES LESS THAN (5))');
  await db.query('ALTER TABLE u ADD PARTITION (PARTITION high VALUES LESS THAN MAXVALUE)');
  Link.prototype.query = query;
  t.same(
    sent.filter((sql) => /^(RENAME|INSERT INTO `)/.test(sql)),
    [],
  );
});

t.test('the documented rights are enough', async (t) => {
  const { open, config } = await shop(t);
  const grant = (rights) => Promise.all(servers.map((server) => server.query(`GRANT ${rights} TO app@'127.0.0.1'`)));
  for (const server of servers) await server.query("CREATE USER app@'127.0.0.1'");
  await grant('SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, CREATE TEMPORARY TABLES ON `db%`.*');
  if (!isMariaDb) await grant('XA_RECOVER_ADMIN ON *.*');
  const sources = { a: config.sources.a.replace('root', 'app'), b: config.sources.b.replace('root', 'app') };
  const narrow = await open({ config: { ...config, sources } });
  await t.rejects(narrow.query(narrowing), { errno: 1142 });
  for (const sql of ['CREATE TABLE u (k INT)', 'TRUNCATE u', 'DROP TABLE u']) await t.resolves(narrow.query(sql), sql);
  await grant('ALTER ON `db%`.*');
  const wide = await open({ config: { ...config, sources } });
  for (const sql of [narrowing, 'RENAME TABLE t TO u']) await t.resolves(wide.query(sql), sql);
});

t.test('a source that is lost midway follows the others when it is back', async (t) => {
  const { db, state } = await shop(t);
  afterStep('^ALTER TABLE `segmint_held', () => servers[1].stop());
  await t.rejects(db.query(narrowing), { code: 'SEGMINT_UNAVAILABLE', message: /will take effect/ });
  await servers[1].start();
  const found = await state();
  t.same(
    found.at(-4),
    keys.map((k) => ({ k, a: k + 10, price: '1.3' })),
  );
  t.equal(found.filter((each) => /UNIQUE/.test(each)).length, 3);
});
