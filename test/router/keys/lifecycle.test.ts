import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cleanUpReshard, finishReshard, startReshard } from '../../../src/reshard/index.ts';
import { routerLock } from '../../../src/router/fencing/writer-marks.ts';
import { quick } from '../../reshard/support.ts';
import { eventually, launchScript, scratchFolder } from '../../support/processes.ts';
import { numbers } from '../../support/numbers.ts';
import { openRouter, startServers } from '../../support/router.ts';
import { keyFaults } from './check-keys.ts';

const servers = await startServers(t);
t.jobs = 8;

const split = { shardKey: 'k', shards: 4 };
const duplicate = (value) => ({
  errno: 1062,
  message: new RegExp(`Duplicate entry '${value}' for key '(u\\.)?email'`, 'i'),
});
const keysOf = async ({ a }, name = 'u') =>
  JSON.parse((await a('SELECT record FROM segmint_layouts WHERE name = ?', [name]))[0].record).keyTables ?? [];
const built = (direct, count = 1) =>
  eventually(async () => (await keysOf(direct)).filter(({ state }) => state === 'ready').length === count);
const hiddenTables = async (direct) => [
  ...(await direct.a("SHOW TABLES LIKE 'segmint_key_%'")),
  ...(await direct.b("SHOW TABLES LIKE 'segmint_key_%'")),
];

async function openUsers(t, settings, { unique = '', rows = 8 } = {}) {
  const opened = await openRouter(t, servers, { u: settings });
  await opened.db.query(`CREATE TABLE u (k INT PRIMARY KEY, email VARCHAR(20) COLLATE utf8mb4_bin ${unique}, n INT)`);
  await opened.db.query(`INSERT INTO u SELECT seq, CONCAT('e', seq), seq % 3 FROM ${numbers(1, rows)}`);
  return opened;
}

t.test('an ALTER that meets a duplicate names it, and changes nothing', async (t) => {
  const { db, direct } = await openUsers(t, split);
  await db.query("INSERT INTO u VALUES (9, 'E2', 0)");
  const alter = 'ALTER TABLE u MODIFY email VARCHAR(20) COLLATE utf8mb4_general_ci, ADD UNIQUE (email)';
  await t.rejects(db.query(alter), duplicate('e2'));
  t.strictSame([await keysOf(direct), await hiddenTables(direct)], [[], []]);
  await db.query("INSERT INTO u VALUES (10, 'e3', 0)");
});

t.test('so does one that computes the key, and one that can not be foreseen is refused', async (t) => {
  const { db } = await openUsers(t, split, { rows: 4 });
  await t.rejects(db.query('ALTER TABLE u ADD twice INT AS (n * 2), ADD UNIQUE (twice)'), {
    errno: 1062,
    message: /'2'/,
  });
  await t.rejects(db.query('ALTER TABLE u MODIFY n FLOAT, ADD UNIQUE (n)'), { message: /converting the values/ });
});

t.test('a key is built under writes, and binds routers that have not heard of it', async (t) => {
  const { db, direct, open } = await openUsers(t, split, { rows: 2100 });
  const deaf = await open({ refreshIntervalMs: 3_600_000 });
  let isBuilding = true;
  const write = async (router, k) => {
    for (; isBuilding; k += 2) {
      await router.query('INSERT INTO u VALUES (?, ?, 0)', [k, `e${k}`]);
      await router.query('DELETE FROM u WHERE k = ?', [k - 3000]);
    }
  };
  const writing = Promise.allSettled([write(deaf, 3101), write(deaf, 3102)]);
  await db.query('CREATE UNIQUE INDEX email ON u (email)').finally(() => (isBuilding = false));
  await writing;
  await t.rejects(deaf.query("INSERT INTO u VALUES (0, 'e1', 0)"), duplicate('e1'));
  t.match(await keysOf(direct), [{ state: 'ready' }]);
  t.strictSame(await keyFaults(direct), []);

  await db.query('DROP INDEX email ON u');
  await deaf.query("INSERT INTO u VALUES (0, 'e1', 0)");
  t.strictSame(await hiddenTables(direct), []);
});

t.test("a new key closes another router's idle writing connection, which may be that of a paused write", async (t) => {
  const { db, direct, open } = await openUsers(t, split);
  const paused = await open({ refreshIntervalMs: 3_600_000 });
  await paused.query("INSERT INTO u VALUES (12, 'e12', 0)");
  const writers = () =>
    direct.a(`SELECT id FROM information_schema.processlist WHERE db = DATABASE()
      AND IS_USED_LOCK(CONCAT('${routerLock(paused.runtime.fencing.router)}', id))`);
  t.equal((await writers()).length, 1);
  await db.query('CREATE UNIQUE INDEX email ON u (email)');
  t.strictSame(await writers(), []);
});

t.test("a new table's key needs no wait, and binds a router that knew the table without it", async (t) => {
  const { db, direct, open } = await openRouter(t, servers, { u: split });
  await db.query('CREATE TABLE u (k INT PRIMARY KEY, email VARCHAR(20))');
  const deaf = await open({ refreshIntervalMs: 3_600_000 });
  await db.query('ALTER TABLE u ADD UNIQUE (email)');
  t.strictSame(await direct.a("SHOW TABLES LIKE 'segmint_fences'"), [], 'no router was fenced');
  Object.defineProperty(deaf.runtime.catalog, 'unconfirmedMs', { value: 0 });
  await deaf.query("INSERT INTO u VALUES (1, 'e1')");
  await t.rejects(db.query("INSERT INTO u VALUES (2, 'e1')"), duplicate('e1'));
  t.strictSame(await keyFaults(direct), []);
});

t.test('a table that is made again with a key binds the routers that knew the old one', async (t) => {
  const { db, direct, open } = await openUsers(t, split);
  const deaf = await open({ refreshIntervalMs: 3_600_000 });
  await deaf.query("INSERT INTO u VALUES (20, 'e1', 0)");
  const began = performance.now();
  Object.defineProperty(deaf.runtime.catalog, 'unconfirmedMs', { get: () => performance.now() - began });
  await db.query('DROP TABLE u');
  await db.query('CREATE TABLE u (k INT PRIMARY KEY, email VARCHAR(20) UNIQUE, n INT)');
  await deaf.query("INSERT INTO u VALUES (1, 'e1', 0)");
  t.strictSame(await keyFaults(direct), []);
});

t.test('a new unique key on the ID binds a router that knows only the key that was built for the ALTER', async (t) => {
  const { db, direct, open } = await openRouter(t, servers, { u: split });
  await db.query('CREATE TABLE u (id INT AUTO_INCREMENT, k INT, PRIMARY KEY (id, k))');
  await db.query('INSERT INTO u VALUES (100, 0)');
  const deaf = await open({ refreshIntervalMs: 3_600_000 });
  // The moment between the record and the DROP, when only the routers that are behind keep the entries.
  const { records } = db.runtime.catalog;
  const { replace } = records;
  let outcome;
  records.replace = async (record) => {
    const isDone = await replace.call(records, record);
    if (record.keyTables) await deaf.runtime.catalog.refresh();
    else {
      await db.runtime.catalog.refresh();
      await db.query('INSERT INTO u VALUES (5, 1)');
      outcome = await deaf.query('INSERT INTO u VALUES (5, 2)').catch((error) => error);
    }
    return isDone;
  };
  await db.query('ALTER TABLE u ADD UNIQUE (id)');
  t.match(outcome, { errno: 1062 });
  t.strictSame(await hiddenTables(direct), []);
});

t.test('the shard file adds a lookup, and opts a key out', async (t) => {
  const { db, direct, open, config } = await openUsers(t, split, { unique: 'UNIQUE' });
  await db.end();
  const tables = { u: { ...split, lookups: ['n'], acceptUnique: ['email'] } };
  const next = await open({ config: { ...config, tables } });
  await eventually(async () => (await keysOf(direct)).map(({ name, state }) => name + state).join() === 'nready');
  await next.query("INSERT INTO u VALUES (10, 'e1', 7)");
  t.strictSame(await keyFaults(direct), []);
  await eventually(async () => /look up n, then single/.test((await next.explain('SELECT * FROM u WHERE n = 7')).plan));
});

t.test('keys follow a rename, and go with their table', async (t) => {
  const { db, direct } = await openUsers(t, split, { unique: 'UNIQUE' });
  await db.query('ALTER TABLE u RENAME COLUMN email TO address');
  await db.query('RENAME TABLE u TO v');
  await t.rejects(db.query("INSERT INTO v VALUES (10, 'e1', 0)"), { errno: 1062 });
  t.match(await keysOf(direct, 'v'), [{ state: 'ready' }]);
  t.strictSame(await keyFaults(direct), []);
  await db.query('DROP TABLE v');
  t.strictSame(await hiddenTables(direct), []);
});

t.test('a trigger that was made on the shards may change the value', async (t) => {
  const { direct, open } = await openUsers(t, split, { unique: 'UNIQUE' });
  for (const shard of [0, 1, 2, 3]) {
    const sql = `CREATE TRIGGER lower_${shard} BEFORE INSERT ON u_${shard} FOR EACH ROW SET NEW.email = LOWER(NEW.email)`;
    await direct['ab'[shard % 2]](sql);
  }
  const db = await open();
  await t.rejects(db.query("INSERT INTO u VALUES (10, 'E1', 0)"), duplicate('e1'));
  await db.query("INSERT INTO u VALUES (11, 'NEW', 0)");
  t.strictSame(await keyFaults(direct), []);
});

t.test('doctor finds what was written past the routers, and mends it', async (t) => {
  const { db, direct, config } = await openUsers(t, split, { unique: 'UNIQUE' });
  const file = join(scratchFolder(), 'shards.json');
  writeFileSync(file, JSON.stringify(config));
  const doctor = async (...more) => {
    const { code, stdout } = await launchScript('src/cli/main.ts', ['doctor', '--shard-file', file, ...more]).exited;
    return [code, /key u.email: (.*)/.exec(stdout)?.[1]];
  };
  await direct.a("UPDATE u_0 SET email = 'e3' WHERE k = 4; INSERT INTO u_2 VALUES (10, 'new', 0)");
  await direct.b('DELETE FROM u_3 WHERE k = 3');
  t.equal((await keyFaults(direct)).length, 4);
  const differences = 'rows that it could not find: 2; values that no row has: 2';
  t.strictSame(await doctor(), [1, differences]);
  t.strictSame(await doctor('--mend'), [0, `mended ${differences}`]);
  t.strictSame(await keyFaults(direct), []);
  t.strictSame((await db.query("SELECT k FROM u WHERE email = 'e3'"))[0], [{ k: 4 }]);
});

t.test('a reshard gives an unsplit table its keys, and keeps them', async (t) => {
  const { db, direct } = await openUsers(t, { ...split, shards: 1 }, { unique: 'UNIQUE' });
  await startReshard(db, 'u', { shards: 2, ...quick });
  await finishReshard(db, 'u', quick);
  await t.rejects(db.query("INSERT INTO u VALUES (10, 'e1', 0)"), duplicate('e1'));
  await db.query("INSERT INTO u VALUES (10, 'e1', 0) ON DUPLICATE KEY UPDATE n = 9");
  await cleanUpReshard(db, 'u', quick);
  await built(direct);

  await startReshard(db, 'u', { shards: 4, ...quick });
  await finishReshard(db, 'u', quick);
  // Row 2 has left the shard of row 4, where its old image still is.
  await db.query("UPDATE u SET email = 'other' WHERE email = 'e2'");
  await db.query("UPDATE u SET email = 'e2' WHERE k = 4");
  await db.query("INSERT INTO u VALUES (12, 'e6', 0) ON DUPLICATE KEY UPDATE n = 9");
  await cleanUpReshard(db, 'u', quick);
  t.strictSame((await db.query('SELECT k FROM u WHERE n = 9 ORDER BY k'))[0], [{ k: 1 }, { k: 6 }]);
  t.strictSame(await keyFaults(direct), []);
});
