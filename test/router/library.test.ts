import fc from 'fast-check';
import mysql from 'mysql2/promise';
import t from 'tap';
import { PacketReader } from '../../src/mysql/protocol/packet-reader.ts';
import { PacketWriter } from '../../src/mysql/protocol/packet-writer.ts';
import { TypedText } from '../../src/mysql/typed-text.ts';
import { asText } from '../../src/router/backend/link.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);
const rules = { t: { shardKey: 'k', shards: 4 }, u: { shardKey: 'k', shards: 4 } };

t.test('payloads of any length survive being cut anywhere', async (t) => {
  const roundTrip = (payloads, chunkBytes) => {
    const writer = new PacketWriter();
    for (const payload of payloads) writer.begin().bytes(payload).end();
    const [sent, reader, read] = [writer.take(), new PacketReader(2 ** 30), []];
    for (let at = 0; at < sent.length; at += chunkBytes) {
      reader.push(sent.subarray(at, at + chunkBytes));
      for (let payload; (payload = reader.next());) read.push(payload);
    }
    return read.length === payloads.length && read.every((payload, at) => payload.equals(payloads[at]));
  };
  const payloads = fc.array(fc.uint8Array({ maxLength: 600 }));
  t.doesNotThrow(() => fc.assert(fc.property(payloads, fc.integer({ min: 1, max: 700 }), roundTrip), { seed: 1 }));
  for (const length of [0xfffffe, 0xffffff, 0x1000000])
    t.ok(roundTrip([Buffer.alloc(length, 'abc'), Buffer.from('next')], 65_537), `${length} bytes`);
});

t.test('it is mysql2, and so are the connections that others open', async (t) => {
  const { db } = await openRouter(t, servers, rules);
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, n INT)');
  t.type(db, mysql.PromisePool);
  const pool = db.driver.createPool({ host: 'unused', namedPlaceholders: true }).promise();
  const connection = await mysql.createConnection(db.connectionOptions);
  await pool.query('INSERT INTO t VALUES (:k, :n), (2, 20)', { k: 1, n: 10 });
  t.same((await connection.execute('SELECT SUM(n) + 0e0 AS n FROM t WHERE k < ?', [9]))[0], [{ n: 30 }]);
  await t.rejects(connection.prepare('SELECT absent FROM t WHERE k = ?'), { code: 'ER_BAD_FIELD_ERROR' });
  t.same(await db.pool.query('SELECT k FROM t ORDER BY k').stream().toArray(), [{ k: 1 }, { k: 2 }]);
  await t.rejects(db.query('BEGIN'), refusal(/on the pool/));
  await Promise.all([pool.end(), connection.end()]);
});

t.test("a connection's statements run in the order of the calls", async (t) => {
  const { db } = await openRouter(t, servers, rules);
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, n INT)');
  const connection = await db.getConnection();
  const outcomes = await Promise.all([
    connection.query('INSERT INTO t VALUES (?, ?), (?, ?)', [1, 1, 2, 1]),
    connection.execute('UPDATE t SET n = n * ?', [10]),
    connection.query('UPDATE t SET n = n + ?', [2]),
    connection.query('SELECT n FROM t'),
    connection.beginTransaction(),
    connection.query('DELETE FROM t WHERE k > ?', [0]),
    connection.end(),
  ]);
  t.same(outcomes[3][0], [{ n: 12 }, { n: 12 }]);
  t.equal(outcomes[5][0].affectedRows, 2);
  t.equal((await db.query('SELECT k FROM t'))[0].length, 2, 'the release rolled it back');
});

t.test("a connection's write takes its parameters when it is called", async (t) => {
  const { db } = await openRouter(t, servers, rules);
  await db.query('CREATE TABLE t (k INT, n INT)');
  const row = [0, 0];
  await db.transaction((tx) => Promise.all([1, 2, 3].map((n) => tx.query('INSERT INTO t VALUES (?, ?)', row.fill(n)))));
  t.same((await db.query('SELECT GROUP_CONCAT(k, n ORDER BY k) AS found FROM t'))[0], [{ found: '11,22,33' }]);
});

t.test('every type comes through a prepared statement as from one table', async (t) => {
  const { db } = await openRouter(t, servers, rules);
  const unsplit = await openUnsplit(t, servers[0]);
  for (const each of [db, unsplit]) {
    await each.query(`CREATE TABLE t (k INT PRIMARY KEY, a TINYINT, b BIGINT UNSIGNED, c FLOAT, d DOUBLE, e TIME(6),
      f DATETIME(3), g DATE, h YEAR, i BIT(9), j DECIMAL(30, 9), l BLOB, m MEDIUMINT ZEROFILL, s VARCHAR(9))`);
    await each.query(`INSERT INTO t VALUES (0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      (1, -128, 18446744073709551615, 1.23456789, 1e-300, '-838:59:58.000001', '9999-12-31 23:59:59.999', '1000-01-01', 2155, 257, -0.000000001, x'00fb', 5, 'é'),
      (2, 127, 0, -3e38, -0.1, '00:00:00', '2020-01-01', '2020-02-29', 0, 0, 0, '', 16777215, '')`);
  }
  for (const rest of ['WHERE k = ?', 'WHERE k <= ? + 1 ORDER BY e, f, k', 'WHERE k <= ? + 1 ORDER BY s']) {
    const query = { sql: `SELECT * FROM t ${rest}`, dateStrings: true };
    t.strictSame((await db.execute(query, [1]))[0], (await unsplit.execute(query, [1]))[0], rest);
  }
});

t.test('point reads share connections, but not a wait or a failure', async (t) => {
  const { db, config } = await openRouter(t, servers, rules);
  for (const table of ['t', 'u']) {
    await db.query(`CREATE TABLE ${table} (k INT PRIMARY KEY, n INT)`);
    await db.query(`INSERT INTO ${table} VALUES ?`, [Array.from({ length: 100 }, (_, k) => [k, k * 2])]);
  }
  const read = async (table, k, method = 'query') =>
    (await db[method](`SELECT n FROM ${table} WHERE k = ?`, [k]))[0][0].n;
  const keys = Array.from({ length: 100 }, (_, k) => k);
  const all = () => Promise.all(keys.map((k) => read(k % 5 ? 't' : 'u', k, k % 3 ? 'query' : 'execute')));
  for (let round = 0; round < 2; round++)
    t.same(
      await all(),
      keys.map((k) => k * 2),
    );

  const holder = await mysql.createConnection(config.sources.a);
  await holder.query('LOCK TABLES t_0 WRITE');
  const held = read('t', 0);
  let others;
  void Promise.all([read('u', 0), read('u', 2)]).then((found) => (others = found));
  await eventually(() => others);
  t.same(others, [0, 4], 'those behind a locked table go on');
  await holder.end();
  t.equal(await held, 0);
  const outcomes = await Promise.allSettled([read('t', 4), db.query('SELECT n + ~0 FROM t WHERE k = 4'), read('t', 8)]);
  t.match(outcomes, [{ value: 8 }, { reason: { errno: 1690 } }, { value: 16 }]);
});

t.test("a parameter that can't be sent leaves its connection fit for the next caller", async (t) => {
  const { db } = await openRouter(t, servers, rules, { driver: { connectionLimit: 1 } });
  const { first } = db.runtime.sources;
  await t.rejects(first.query('SELECT ?', asText, [new TypedText(mysql.Types.TIME, '999999999999:00:00')]), RangeError);
  t.same((await first.query('SELECT 1', { ...asText, timeout: 10_000 }))[0], [['1']]);
});
