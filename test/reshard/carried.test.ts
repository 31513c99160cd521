import t from 'tap';
import { dryRunReshard, finishReshard, startReshard } from '../../src/reshard/index.ts';
import { isMariaDb } from '../support/mysql.ts';
import { openRouter, startServers } from '../support/router.ts';
import { afterLastVerification, quick, reshardFully } from './support.ts';

// This zone is ahead of UTC, and repeats the hour from 02:00 on 25 October 2020.
const [server] = await startServers(t, 1, { env: { TZ: 'Europe/Berlin' }, args: ['--default-time-zone=SYSTEM'] });
const servers = [server, server];
t.jobs = 8;

const evening = Date.UTC(2020, 5, 1, 23) / 1000;
const repeated = [0, 1].map((hour) => Date.UTC(2020, 9, 25, hour, 30) / 1000);

for (const [what, parts] of [
  ['stored column', 'day DATE AS (DATE(ts)) STORED, KEY by_day (day)'],
  ['index', isMariaDb ? 'day DATE AS (DATE(ts)) VIRTUAL, KEY by_day (day)' : 'KEY by_day ((DATE(ts)))'],
  ['CHECK', 'CHECK (HOUR(ts) < 5)'],
]) {
  t.test(`what depends on the time zone is worked out as routers would: ${what}`, async (t) => {
    const { db, direct } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 2 } });
    await db.query(`CREATE TABLE t (k INT, ts TIMESTAMP NOT NULL, body LONGTEXT, ${parts}, PRIMARY KEY (k, ts))`);
    await direct.a(`SET time_zone = '+00:00'; CREATE TABLE instants (ts TIMESTAMP NOT NULL PRIMARY KEY);
      INSERT INTO instants VALUES ${[evening, ...repeated].map((at) => `(FROM_UNIXTIME(${at}))`)}; SET time_zone = DEFAULT`);
    for (const k of [0, 2, 6])
      await direct.a(
        `SET sql_mode = ''; INSERT INTO t_0 (k, ts, body) SELECT ${k}, ts, REPEAT('x', ${k * 5000}) FROM instants`,
      );
    t.match(await startReshard(db, 't', { shards: 4, ...quick }), { verified: true });
    await db.query("UPDATE t SET body = 'changed' WHERE k = 2");
    await reshardFully(db, 't', { shards: 4 });
    const [rows] = await db.query('SELECT k, UNIX_TIMESTAMP(ts) AS at FROM t ORDER BY k, at');
    t.same(
      rows.map(({ k, at }) => [k, Number(at)]),
      [0, 2, 6].flatMap((k) => [evening, ...repeated].map((at) => [k, at])),
    );
    if (what === 'CHECK') return;
    const day = parts.startsWith('day') ? 'day' : 'DATE(ts)';
    const [found] = await db.query(`SELECT k FROM t FORCE INDEX (by_day) WHERE ${day} = DATE '2020-06-02' ORDER BY k`);
    t.same(found, [{ k: 0 }, { k: 2 }, { k: 6 }]);
  });
}

t.test('FLOAT defaults, the names of constraints and a view made past the routers are carried', async (t) => {
  const long = 'c'.repeat(62);
  const definition = `(k INT PRIMARY KEY, f FLOAT NOT NULL DEFAULT 1234567.5, g FLOAT DEFAULT 0.12345678,
    CONSTRAINT t_chk_1 CHECK (k <> 100), CONSTRAINT ${long} CHECK (k <> 101))`;
  const before = ({ a }) =>
    a(`CREATE TABLE t ${definition}; INSERT INTO t (k) VALUES (0); CREATE VIEW v AS SELECT k FROM t`);
  const { db, open } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 1 } }, { before });
  await reshardFully(db, 't', { shards: 2 });
  await db.query('UPDATE t SET k = 1');
  await reshardFully(db, 't', { shards: 4 });
  await db.query('INSERT INTO t (k) VALUES (0), (2), (3)');
  const [defaults] = await db.query('SELECT DISTINCT f * 1e0 AS f, g * 1e0 AS g FROM t');
  t.same(defaults, [{ f: 1234567.5, g: Math.fround(0.12345678) }]);
  for (const router of [db, await open()]) t.equal((await router.query('SELECT * FROM v'))[0].length, 4);
  const [[{ 'Create Table': shown }]] = await db.query('SHOW CREATE TABLE t');
  for (const name of ['t_chk_1', long]) {
    t.match(shown, `CONSTRAINT \`${name}\``);
    await db.query(`ALTER TABLE t DROP CONSTRAINT ${name}`);
  }
  await t.resolves(db.query('INSERT INTO t (k) VALUES (100), (101)'));
});

t.test('one run names every blocker', async (t) => {
  const before = async ({ a }) => {
    await a(`CREATE TABLE t (k INT); INSERT INTO t VALUES (NULL); CREATE TABLE other (t INT);
      CREATE TABLE t_0 LIKE t; INSERT INTO t_0 VALUES (0);
      CREATE TRIGGER own BEFORE INSERT ON t FOR EACH ROW SET NEW.k = 1;
      CREATE TRIGGER feeds AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (1);
      CREATE TRIGGER harmless BEFORE INSERT ON other FOR EACH ROW SET NEW.t = 1;
      CREATE PROCEDURE counts() BEGIN SELECT COUNT(*) FROM t; END`);
    const [{ home }] = await a('SELECT DATABASE() AS home');
    await server.query(`CREATE DATABASE reports; CREATE VIEW reports.far AS SELECT k FROM ${home}.t`);
  };
  const { db } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 1 } }, { before });
  const { message } = await dryRunReshard(db, 't', { shards: 2 }).catch((error) => error);
  for (const part of ['trigger own', 'trigger feeds', 'procedure counts', 'view reports.far', 'no primary key'])
    t.match(message, part);
  t.match(message, /k is NULL[^]*a.t_0 already holds rows/);
  t.notMatch(message, 'harmless');
});

for (const [what, partitioning, table, swap] of [
  [
    'EXCHANGE PARTITION',
    'PARTITION BY HASH (k) PARTITIONS 1',
    't_0',
    'ALTER TABLE t_0 EXCHANGE PARTITION p0 WITH TABLE spare',
  ],
  ['RENAME', '', 't_2', 'RENAME TABLE t_2 TO gone, spare TO t_2'],
]) {
  t.test(`a finish stops for a swap by ${what} that follows its verification`, async (t) => {
    const { db, direct } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 2 } });
    await db.query(`CREATE TABLE t (k INT PRIMARY KEY) ${partitioning}`);
    await db.query('INSERT INTO t VALUES (0), (1), (2), (3)');
    await direct.a('CREATE TABLE spare (k INT PRIMARY KEY); INSERT INTO spare VALUES (6)');
    await startReshard(db, 't', { shards: 4, ...quick });
    afterLastVerification(db, () => direct.a(swap));
    await t.rejects(finishReshard(db, 't', quick), { message: /swapped/ }, table);
  });
}
