import t from 'tap';
import { Shards } from '../../../src/router/execute/shards.ts';
import { seeded } from '../../conformance/random.ts';
import { isMariaDb } from '../../support/mysql.ts';
import { comparing, openRouter, openUnsplit, startServers } from '../../support/router.ts';
import { keyFaults } from './check-keys.ts';

const servers = await startServers(t);
const split = { shardKey: 'k', shards: 4 };

async function openBoth(t, ...definitions) {
  const opened = await openRouter(t, servers, { u: split });
  const unsplit = await openUnsplit(t, servers[0]);
  for (const sql of definitions) for (const pool of [opened.db, unsplit]) await pool.query(sql);
  return { ...opened, unsplit, same: comparing(t, opened.db, unsplit, ['u']) };
}

await t.test('each row of a statement meets the rows as the earlier ones have left them', async (t) => {
  const { same, direct } = await openBoth(
    t,
    `CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, a INT UNIQUE, b INT UNIQUE, c INT, n INT DEFAULT 0,
      UNIQUE (k, c))`,
  );
  await same('INSERT INTO u (id, k, a, b, c) VALUES (1, 1, 1, 1, 1)');
  await same('INSERT IGNORE INTO u (id, k, a) VALUES (1, 2, 2), (2, 1, 1)');
  await same('INSERT IGNORE INTO u (id, k, c) VALUES (1, 2, 2), (2, 1, 1)');
  await same('INSERT INTO u (k, a, b) VALUES (2, 1, 7), (1, 8, 1) ON DUPLICATE KEY UPDATE k = VALUES(k), n = n + 1');
  t.strictSame(await keyFaults(direct), []);
});

await t.test('so it does in random statements, whatever keys the table has', async (t) => {
  const { pick, below, chance, times } = seeded(Number(process.env.SEGMINT_SEED ?? 1));
  const rounds = Number(process.env.SEGMINT_UPSERT_ROUNDS ?? 15);
  for (const [id, keys] of [
    ['AUTO_INCREMENT', 'PRIMARY KEY (id), UNIQUE (a), UNIQUE (k, b)'],
    ['AUTO_INCREMENT', 'PRIMARY KEY (id), UNIQUE (k, a), UNIQUE (k, b)'],
    ['', 'PRIMARY KEY (k, id), UNIQUE (a), UNIQUE (b)'],
  ]) {
    const { same, direct } = await openBoth(
      t,
      `CREATE TABLE u (id INT NOT NULL ${id}, k INT NOT NULL, a INT, b INT, n INT DEFAULT 0, ${keys})`,
    );
    const value = () => (chance(25) ? 'NULL' : below(5));
    for (let round = 0; round < rounds; round++) {
      const rows = `INTO u (id, k, a, b) VALUES ${times(2, 4, () => `(${[1 + below(7), below(3), value(), value()]})`)}`;
      const copied = ['id', 'k', 'a', 'b'].filter(() => chance(40)).map((name) => `${name} = VALUES(${name})`);
      const upsert = `${rows} ON DUPLICATE KEY UPDATE ${[...copied, 'n = n + 1']}`;
      await same(pick([`INSERT IGNORE ${rows}`, `REPLACE ${rows}`, `INSERT ${upsert}`, `INSERT IGNORE ${upsert}`]));
    }
    t.strictSame(await keyFaults(direct), []);
  }
});

await t.test('INSERT IGNORE leaves out many duplicates in a few steps', async (t) => {
  const { db, unsplit, direct } = await openBoth(
    t,
    'CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, a VARCHAR(9) UNIQUE, b INT UNIQUE)',
  );
  const same = comparing(t, db, unsplit);
  const insert = (count, rowAt) =>
    same(`INSERT IGNORE INTO u (k, a, b) VALUES ${Array.from({ length: count }, (_, at) => `(${rowAt(at)})`)}`);
  await insert(50, (at) => [at, `'v${2 * at}'`, 'NULL']);
  const writes = t.capture(Shards.prototype, 'write', Shards.prototype.write);
  await insert(200, (at) => [at + 1, `'v${at >> 1}'`, 'NULL']);
  t.ok(writes().length < 20);
  const { pick, below } = seeded(1);
  for (let round = 0; round < 3; round++)
    await insert(30, () => [below(4), `'${pick(['w', 'W'])}${below(30)}'`, below(30)]);
  await same('SELECT k, a, b FROM u ORDER BY a');
  t.strictSame(await keyFaults(direct), []);
});

await t.test('an upsert carries together the rows that it meets on other shards', async (t) => {
  const { db, unsplit, direct } = await openBoth(
    t,
    'CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, a VARCHAR(9) UNIQUE, n INT DEFAULT 0)',
  );
  const same = comparing(t, db, unsplit);
  const rows = (count, rowAt) => `INTO u (k, a) VALUES ${Array.from({ length: count }, (_, at) => `(${rowAt(at)})`)}`;
  const counting = 'ON DUPLICATE KEY UPDATE a = VALUES(a), n = n + 1';
  await same(`INSERT ${rows(100, (at) => [at, `'v${at}'`])}`);
  const writes = t.capture(Shards.prototype, 'write', Shards.prototype.write);
  await same(`INSERT ${rows(120, (at) => [at + 1, `'V${at}'`])} ${counting}`);
  t.ok(writes().length < 30);
  const { below } = seeded(1);
  const some = () => rows(15, () => [below(4), `'v${100 + below(40)}'`]);
  for (const sql of [`INSERT ${some()} ${counting}`, `REPLACE ${some()}`, `INSERT ${some()} ${counting}`])
    await same(sql);
  await same('SELECT k, a, n FROM u ORDER BY a');
  for (const k of [0, 1, 2, 3]) await same('SELECT COUNT(*) FROM u WHERE k = ?', [k]);
  t.strictSame(await keyFaults(direct), []);
});

await t.test('under READ COMMITTED, an upsert may meet a row that has come since it looked', async (t) => {
  const { db, direct } = await openBoth(t, 'CREATE TABLE u (k INT PRIMARY KEY, a INT UNIQUE, b INT UNIQUE)');
  await db.query('INSERT INTO u VALUES (4, 1, 1)');
  const { write } = Shards.prototype;
  t.teardown(() => (Shards.prototype.write = write));
  Shards.prototype.write = async function (writes, ...rest) {
    if (writes[0]?.sql.includes('VALUES(b)')) {
      Shards.prototype.write = write;
      await db.query('INSERT INTO u VALUES (8, 2, 2)');
    }
    return write.call(this, writes, ...rest);
  };
  const connection = await db.getConnection();
  await connection.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  const upsert = (rows) => connection.query(`INSERT INTO u VALUES ${rows} ON DUPLICATE KEY UPDATE b = VALUES(b)`);
  await connection.query('BEGIN');
  await upsert('(8, 1, 3)');
  await connection.query('COMMIT');
  t.strictSame(await keyFaults(direct), []);

  await connection.query('BEGIN');
  await connection.query('DELETE FROM u WHERE k = 8');
  await upsert('(8, 1, 5)');
  await connection.query('COMMIT');
  connection.release();
  t.strictSame((await db.query('SELECT * FROM u'))[0], [{ k: 4, a: 1, b: 5 }], 'a row that it has deleted is not one');
  t.strictSame(await keyFaults(direct), []);
});

await t.test('NULL in a TIMESTAMP that takes none is the present time, where the server says so', async (t) => {
  const { db, unsplit, direct } = await openBoth(
    t,
    'CREATE TABLE u (k INT, at TIMESTAMP(2) NOT NULL, a INT, n INT DEFAULT 0, PRIMARY KEY (k, at), UNIQUE (at, a))',
  );
  const connections = await Promise.all([db, unsplit].map((pool) => pool.getConnection()));
  t.teardown(() => connections.forEach((each) => each.release()));
  const same = comparing(t, connections[0], connections[1], ['u']);
  await same('SET timestamp = 1700000000.256');
  for (const isExplicit of [1, 0]) {
    if (!isMariaDb) await same(`SET explicit_defaults_for_timestamp = ${isExplicit}`);
    await same('INSERT INTO u (k, at, a) VALUES (1, NULL, 1)');
    await same('INSERT IGNORE INTO u (k, at, a) VALUES (2, NULL, 1), (3, NULLIF(1, 1), 2)');
    await same('INSERT INTO u (k, at, a) VALUES (4, NULL, 2) ON DUPLICATE KEY UPDATE n = 1');
    await same('REPLACE INTO u (k, at, a) VALUES (5, NULL, 1)');
    t.strictSame(await keyFaults(direct), []);
    await same('DELETE FROM u');
  }
});

await t.test('a trigger may set the primary key', async (t) => {
  const { same, direct } = await openBoth(
    t,
    'CREATE TABLE u (k INT, no INT DEFAULT 0, a INT UNIQUE, PRIMARY KEY (k, no))',
    'CREATE TRIGGER numbers BEFORE INSERT ON u FOR EACH ROW SET NEW.no = IFNULL(NEW.a, 99)',
    'CREATE TRIGGER renumbers BEFORE UPDATE ON u FOR EACH ROW SET NEW.`no` = NEW.a',
  );
  for (const sql of [
    'INSERT INTO u (k, a) VALUES (1, 0)',
    'INSERT INTO u (k, a) VALUES (1, 1)',
    'INSERT INTO u (k, a) VALUES (2, 1)',
    'INSERT INTO u (k, a) VALUES (2, 2), (3, 3), (3, NULL)',
    'UPDATE u SET a = a + 10 WHERE k = 1',
    'INSERT INTO u (k, a) VALUES (1, 11), (2, 3) ON DUPLICATE KEY UPDATE a = a + 10',
  ]) {
    await same(sql);
    t.strictSame(await keyFaults(direct), []);
  }
});

await t.test('an account without the TRIGGER right reckons with triggers that it can not see', async (t) => {
  const { open, config, direct } = await openBoth(t, 'CREATE TABLE u (k INT PRIMARY KEY, a INT UNIQUE)');
  for (const shard of [0, 1, 2, 3]) {
    const sql = `CREATE TRIGGER abs_${shard} BEFORE INSERT ON u_${shard} FOR EACH ROW SET NEW.a = ABS(NEW.a)`;
    await direct['ab'[shard % 2]](sql);
  }
  const grant = (what) => Promise.all(servers.map((server) => server.query(`GRANT ${what} TO app@'127.0.0.1'`)));
  for (const server of servers) await server.query("CREATE USER app@'127.0.0.1'");
  await grant('SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, CREATE TEMPORARY TABLES ON `db%`.*');
  await grant('TRIGGER ON `db\\_`.*');
  if (!isMariaDb) await grant('XA_RECOVER_ADMIN ON *.*');
  const sources = { a: config.sources.a.replace('root', 'app'), b: config.sources.b.replace('root', 'app') };
  const blind = await open({ config: { ...config, sources } });
  await blind.query('INSERT INTO u VALUES (1, -1)');
  await t.rejects(blind.query('INSERT INTO u VALUES (2, 1)'), { errno: 1062 });
  t.strictSame(await keyFaults(direct), []);
  await t.rejects(blind.query('UPDATE u SET k = 2 WHERE k = 1'), { message: /TRIGGER right/ });
  await grant('TRIGGER ON `db%`.*');
  const seeing = await open({ config: { ...config, sources } });
  await t.rejects(seeing.query('UPDATE u SET k = 2 WHERE k = 1'), { message: /would fire abs_1/ });
});
