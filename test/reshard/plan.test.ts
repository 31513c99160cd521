import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { once } from 'node:events';
import { join } from 'node:path';
import t from 'tap';
import { createRouter } from '../../src/router/index.ts';
import { segmint } from '../support/node.ts';
import { numbers } from '../support/numbers.ts';
import { scratchFolder } from '../support/processes.ts';
import { memoryIds, openUnsplit, startServers } from '../support/router.ts';
import { shopSchema } from './shop.ts';

const [server] = await startServers(t, 1);
t.jobs = 3;

/** Fresh databases as sources, and the command, run in a folder of its own with shards.yaml as the nodes' file. */
async function setUp(...names) {
  const cwd = scratchFolder();
  const urls = {};
  for (const name of names) urls[name] = await server.createDatabase();
  const direct = (name, sql) => server.query(sql, [], new URL(urls[name]).pathname.slice(1));
  return {
    urls,
    direct,
    config: join(cwd, 'shards.yaml'),
    save: (file, sources, tables = {}) => writeFileSync(join(cwd, file), JSON.stringify({ sources, tables })),
    reshard: (words, ...more) =>
      segmint(['reshard', ...words.split(' '), ...more], { SEGMINT_SHARD_FILE: 'shards.yaml' }, { cwd }),
    /** Every table of every source, Segmint's own included. */
    everything: () => Promise.all(names.map((name) => direct(name, 'SHOW TABLES'))),
  };
}

const split = {
  country: { broadcast: true },
  customers: { shardKey: 'id', shards: 4 },
  orders: { shardKey: 'customer_id', shards: 4 },
  order_lines: { parent: 'orders' },
  payments: { parent: 'orders' },
};

t.test('a plan describes the move of tables that no file has named, and changes nothing', async (t) => {
  const { urls, direct, save, reshard, everything } = await setUp('a', 'b');
  await direct('a', shopSchema);
  await direct(
    'a',
    `INSERT INTO customers (email, region) SELECT seq, 1 FROM ${numbers(1, 100)};
    INSERT INTO orders SELECT id, id, id, NOW() FROM customers`,
  );
  save('shards.yaml', { a: urls.a }, { audit: { shards: 1 } });
  save('target.yaml', urls, { ...split, custmers: { shards: 1 } });
  const before = await everything();

  const [text, json] = await Promise.all([
    reshard('plan --to target.yaml'),
    reshard('plan --to target.yaml --json --rate 10'),
  ]);
  t.equal(text.code, 0, text.stderr);
  t.match(text.stdout, /^customers +unsplit on a +4 shards by mod of id on a, b +100 +100$/m);
  t.match(text.stdout, /Add source b to the shard file of every node/);
  t.match(text.stdout, /table custmers, which the database lacks/);
  t.match(text.stdout, /Next: segmint reshard start --to target.yaml\n$/);
  const plan = JSON.parse(json.stdout);
  t.same(
    plan.groups.map((group) => group.toSorted()),
    [Object.keys(split).sort()],
  );
  t.match(plan, { rows: 200, rowsToMove: 200, blockers: { length: 0 } });
  t.ok(plan.diskBytes.a > 0 && plan.diskBytes.b > 0);
  t.ok(plan.seconds.start >= 40 && plan.seconds.finish >= 20, 'the time follows the rate');
  t.same(await everything(), before);
});

t.test('every blocker is named at once, and start refuses too', async (t) => {
  const { urls, direct, save, reshard, everything } = await setUp('a', 'b');
  const dead = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(dead, 'listening');
  t.teardown(() => dead.close());
  await direct(
    'a',
    `${shopSchema}; CREATE TABLE log (at INT); CREATE TABLE note (id INT);
    CREATE TRIGGER stamp BEFORE INSERT ON orders FOR EACH ROW SET NEW.placed = NOW()`,
  );
  save('shards.yaml', { a: urls.a });
  const sources = { ...urls, c: `mysql://app:hunter2@127.0.0.1:${dead.address().port}/shop`, d: `${urls.b}_absent` };
  save('target.yaml', sources, {
    ...split,
    orders: { shardKey: 'id', shards: 4 },
    payments: { shardKey: 'id', shards: 4 },
    log: { shardKey: 'at', shards: 2 },
    note: { shardKey: 'di', shards: 2 },
  });
  save('renamed.yaml', { a: urls.b, z: urls.a });
  const before = await everything();

  const [plan, start, renamed] = await Promise.all(
    ['plan --to target.yaml', 'start --to target.yaml', 'plan --to renamed.yaml'].map((words) => reshard(words)),
  );
  for (const blocker of [
    /^- Source c can't be used: .*; start its server/m,
    /^- Source d can't be used: .*; run CREATE DATABASE \w+_absent/m,
    /^- .*foreign key placed_by .*; broadcast the parent/m,
    /^- .*foreign key pays_for .*; broadcast the parent/m,
    /^- .*trigger stamp.*; /m,
    /^- .*log, which has no primary key; /m,
    /^- .*shard key note.di, which is not a column/m,
    /^- .*note, which has no primary key; /m,
  ])
    t.match(plan.stdout, blocker);
  t.same([plan.code, start.code, start.stdout], [1, 1, plan.stdout]);
  t.notMatch(plan.stdout + plan.stderr, 'hunter2');
  t.match(renamed, { code: 1, stdout: /give the new database a new name\n- Source z is the database of source a/ });
  t.same(await everything(), before);
});

t.test('a move to a source that only the target names is followed, and rolled back, as a whole', async (t) => {
  const { urls, direct, save, reshard } = await setUp('a', 'b');
  await direct(
    'a',
    'CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)',
  );
  save('shards.yaml', { a: urls.a });
  const tables = (shards) => ({ t: { shardKey: 'id', shards }, u: { shardKey: 'id', shards } });
  save('target.yaml', urls, tables(2));
  save('other.yaml', urls, tables(3));

  t.match(await reshard('start --to target.yaml'), {
    code: 0,
    stdout: /^t, u are verified: 2 rows.* finish --to target.yaml --yes/,
  });
  const [status, same, other] = await Promise.all(
    ['status', 'plan --to target.yaml', 'plan --to other.yaml'].map((words) => reshard(words)),
  );
  t.match(status.stdout, /^t: 1 to 2 shards, phase verified\nu: [^]*Next: segmint reshard switch --reads 1/);
  t.match(same, { code: 0, stdout: /under way, in phase verified/ });
  t.match(other, { code: 1, stdout: /already being resharded/ });
  t.notMatch(JSON.stringify(await direct('a', 'SELECT * FROM segmint_layouts')), /mysql:|127\.0/, 'no URL is recorded');

  t.match(await reshard('rollback --to target.yaml'), { code: 0, stdout: /^t, u are back on the old layout/ });
  t.same(await direct('b', "SHOW TABLES LIKE '_\\__'"), []);
  t.same(await direct('a', 'SELECT name FROM segmint_layouts'), [], 'the tables are unlisted again');
  t.match(await reshard('finish --yes'), { code: 1, stderr: /No reshard is under way/ });
});

t.test('a first source that holds no table is retired by start alone', async (t) => {
  const { urls, save, reshard, config } = await setUp('a', 'b', 'c');
  const tables = { t: { shardKey: 'id', nodes: ['b.t_0', 'b.t_1'] } };
  save('shards.yaml', { a: urls.a, b: urls.b }, tables);
  const db = await createRouter({ config, ids: memoryIds() });
  t.teardown(() => db.end());
  await db.query('CREATE TABLE t (id INT PRIMARY KEY)');
  await db.query('CREATE VIEW v AS SELECT COUNT(*) AS n FROM t');
  save('unknown.yaml', { c: urls.c, b: urls.b }, tables);
  save('target.yaml', { b: urls.b }, tables);

  t.match(await reshard('start --to unknown.yaml'), { code: 1, stdout: /would be the first, and hold no table/ });
  t.match(await reshard('start --to target.yaml'), {
    code: 0,
    stdout: /^Source b is now the first.\nNo table uses a now/,
  });
  await db.query('INSERT INTO t VALUES (1), (2)');
  const later = await createRouter({ config: { sources: { b: urls.b }, tables } });
  t.teardown(() => later.end());
  t.same((await later.query('SELECT n FROM v'))[0], [{ n: 2 }]);
});

t.test('an online ALTER gives what one table would, and a row that does not fit stops it', async (t) => {
  const { urls, save, reshard, config } = await setUp('a', 'b');
  save('shards.yaml', urls, { t: { shardKey: 'k', shards: 2 } });
  const db = await createRouter({ config, ids: memoryIds() });
  t.teardown(() => db.end());
  const unsplit = await openUnsplit(t, server);
  const both = (sql) => Promise.all([db, unsplit].map(async (each) => (await each.query(sql))[0]));
  await both(`CREATE TABLE t (k INT, n INT, price VARCHAR(10), note VARCHAR(20), spare INT, gone INT,
    PRIMARY KEY (k, n), CONSTRAINT positive CHECK (n > 0))`);
  await both(`INSERT INTO t SELECT seq % 7, seq, CONCAT(seq, '.5'), 'short', 1, 1 FROM ${numbers(1, 50)}`);
  await both("UPDATE t SET note = 'rather too long' WHERE n = 9");

  save('typo.yaml', urls, { T: { shardKey: 'k', shards: 4 } });
  t.match(await reshard('start --to typo.yaml'), { code: 1, stdout: /missing table T, and leaves out t; / });

  const refusals = {
    'ADD UNIQUE (note)': /a unique key across shards/,
    'RENAME TO u': /RENAME in an online ALTER/,
    'MODIFY k VARCHAR(5)': /the shard key/,
    'MODIFY absent INT': /Unknown column 'absent' in 't'/,
  };
  for (const [clauses, reason] of Object.entries(refusals)) {
    const { code, stdout, stderr } = await reshard('alter t', clauses);
    t.match([code, stdout + stderr], [1, reason], clauses);
  }

  const clauses = `MODIFY price DECIMAL(8, 2), CHANGE note remark VARCHAR(8), DROP gone, DROP spare,
    ADD spare INT DEFAULT 5, ADD twice INT AS (n * 2) STORED`;
  t.match(await reshard('alter t', clauses), { code: 1, stdout: /"n":"9"} \(Data .* for column 'remark'/ });
  await both("UPDATE t SET note = 'fits' WHERE n = 9");
  t.match(await reshard('alter t', clauses), { code: 0, stdout: /^t is verified/ });
  await both("INSERT INTO t VALUES (3, 99, 'seven', 'late', 1, 1)");
  t.match(await reshard('finish --yes'), { code: 1, stderr: /1 rows of t differ/ });
  t.match(
    (await reshard('status')).stdout,
    /The last command failed: 1 rows of t differ.*\nNext: segmint reshard verify/,
  );
  await both("UPDATE t SET price = '7' WHERE n = 99");
  t.match(await reshard('verify'), { code: 0 });
  await both('DELETE FROM t WHERE n < 5');
  t.match(await reshard('finish --yes'), { code: 0 });
  t.match(await reshard('cleanup --yes'), { code: 0 });

  await unsplit.query(`ALTER TABLE t ${clauses}`);
  await both("INSERT INTO t (k, n, remark) VALUES (4, 100, 'new')");
  for (const sql of ['SELECT * FROM t ORDER BY n', 'SHOW CREATE TABLE t']) t.same(...(await both(sql)), sql);
});
