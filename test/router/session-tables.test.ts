import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { readRecords } from '../../src/router/sql/read-records.ts';
import { eventually } from '../support/processes.ts';
import { refusal } from '../support/router.ts';
import { openBoth, valueOf } from '../support/sessions.ts';

const { db, open, direct, server, compare } = await openBoth(t, { refreshIntervalMs: 200 });
await server.query('SET GLOBAL local_infile = 1');

async function connect(t, router = db) {
  const connection = await router.getConnection();
  t.teardown(() => connection.end());
  return connection;
}

const stillWaits = async (promise) => (await Promise.race([promise, sleep(300).then(() => 'waits')])) === 'waits';

t.test('temporary tables', async (t) => {
  await compare(t, [
    'CREATE TEMPORARY TABLE picks (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT, UNIQUE (user_id), CHECK (user_id >= 0))',
    'CREATE TEMPORARY TABLE picks (a INT)',
    'INSERT INTO picks (user_id) VALUES (1), (2)',
    'INSERT INTO picks (user_id) SELECT DISTINCT user_id FROM orders WHERE user_id > 3 ORDER BY 1',
    'SELECT LAST_INSERT_ID()',
    ['SELECT p.id, o.id FROM picks p JOIN orders o USING (user_id) WHERE o.id > ? ORDER BY 1, 2', 2],
    'START TRANSACTION WITH CONSISTENT SNAPSHOT',
    'UPDATE orders SET price = 0 WHERE user_id = 3',
    'DELETE FROM picks WHERE user_id = 1',
    'UPDATE orders JOIN picks USING (user_id) SET price = picks.id',
    'DELETE FROM picks WHERE user_id IN (SELECT user_id FROM orders WHERE id = 5)',
    'SELECT SUM(price), (SELECT COUNT(*) FROM picks) FROM orders',
    'ROLLBACK',
    'ALTER TABLE picks ADD note VARCHAR(5), RENAME TO chosen',
    'SHOW COLUMNS FROM chosen',
    'SELECT * FROM chosen ORDER BY user_id',
    'SELECT * FROM picks',
    'TRUNCATE chosen',
    'SELECT COUNT(*) FROM chosen',
    'CREATE TEMPORARY TABLE totals (KEY (user_id)) AS SELECT user_id, SUM(price) AS total FROM orders GROUP BY user_id',
    'SELECT * FROM totals ORDER BY user_id',
    'CREATE TEMPORARY TABLE twin LIKE orders',
    'INSERT INTO twin SELECT * FROM orders WHERE id < 3',
    'CREATE TEMPORARY TABLE orders (other INT)',
    'INSERT INTO orders SELECT id FROM twin',
    'SELECT * FROM orders ORDER BY 1',
    'DROP TABLE orders',
    'DROP TEMPORARY TABLE orders',
    'DROP TEMPORARY TABLE IF EXISTS orders, twin, totals, chosen',
    'SELECT COUNT(*) FROM orders',
    'BEGIN',
    'CREATE TEMPORARY TABLE late (a INT)',
    'INSERT INTO late VALUES (1)',
    'COMMIT',
    'SELECT * FROM late',
  ]);
  for (const model of ['LIKE orders', 'SELECT * FROM orders'])
    await compare(t, [`CREATE TEMPORARY TABLE first ${model}`, 'SELECT COUNT(*) FROM first']);
  const [one, two] = [await connect(t), await connect(t)];
  await t.rejects(one.query('SELECT * FROM late'), { errno: 1146 }, 'a release drops them');
  await one.query('CREATE TEMPORARY TABLE mine (a INT)');
  await t.rejects(two.query('SELECT * FROM mine'), { errno: 1146 });
  await t.rejects(one.query('CREATE TEMPORARY TABLE orders_0 (a INT)'), refusal(/orders_0/));
  t.same(await direct.a("SHOW TABLES LIKE 'segmint\\_twin%'"), []);
});

t.test('what runs under LOCK TABLES', (t) =>
  compare(t, [
    'LOCK TABLES `orders` WRITE, plain READ /*!32311 LOCAL */',
    'ALTER TABLE orders ADD KEY (note)',
    'SELECT COUNT(*) FROM plain',
    'INSERT INTO orders (id, user_id) VALUES (20, 0), (21, 1), (22, 2), (23, 3)',
    'UPDATE orders SET user_id = user_id + 1 WHERE id >= 20',
    'DELETE FROM orders WHERE id >= 20',
    "INSERT INTO plain (name) VALUES ('x')",
    'LOCK TABLE orders READ',
    'SELECT COUNT(*) FROM orders',
    'SELECT * FROM plain',
    'DELETE FROM orders',
    'BEGIN',
    'SELECT COUNT(*) FROM plain',
    'LOCK TABLES absent WRITE',
    'UNLOCK TABLES',
  ]),
);

t.test('table locks hold across routers', async (t) => {
  const [holder, other] = [await connect(t), await connect(t, await open())];
  const write = 'UPDATE orders SET price = price + 0 WHERE user_id = 1';
  const read = 'SELECT COUNT(*) FROM orders';
  for (const [lock, blocked] of [
    // First, since a router that has taken a WRITE lock itself has no need to notice another's.
    ['LOCK TABLES orders WRITE', read],
    ['LOCK TABLES orders READ', write],
    ['LOCK TABLES orders READ', 'LOCK TABLES orders WRITE'],
    ['FLUSH TABLES WITH READ LOCK', 'DELETE FROM plain'],
    ['LOCK TABLES orders WRITE', write],
    ['LOCK TABLES orders WRITE', 'LOCK TABLES orders READ'],
  ]) {
    await holder.query(lock);
    const waiting = other.query(blocked);
    t.ok(await stillWaits(waiting), `${lock} holds up ${blocked}`);
    await holder.query(lock.endsWith('WRITE') ? write : read);
    await holder.query('UNLOCK TABLES');
    await waiting;
    await other.query('UNLOCK TABLES');
  }

  await other.query('BEGIN');
  await other.query(write);
  const locking = holder.query('LOCK TABLES orders WRITE');
  t.ok(await stillWaits(locking), 'it waits for an open transaction');
  await other.query(read);
  await other.query('ROLLBACK');
  await locking;
  await other.query('SET lock_wait_timeout = 1');
  await t.rejects(other.query(read), { errno: 1205 });
  await holder.end();
  t.equal(await valueOf(other, read), '12', 'a release unlocks');
});

t.test('a WRITE lock waits for a statement that is queued for a connection', async (t) => {
  const [holder, narrow] = [await connect(t), await open({ driver: { connectionLimit: 1 } })];
  await holder.query('LOCK TABLES plain WRITE');
  await holder.query('UNLOCK TABLES');
  const [one, two] = [await narrow.getConnection(), await connect(t)];
  t.teardown(() => one.end());
  for (const isWary of [true, false]) {
    const link = await narrow.runtime.sources.get('b').acquire('statement');
    narrow.runtime.lockWatch.isWary = isWary;
    const queued = one.query('UPDATE orders SET price = price + 0 WHERE user_id = 1');
    await eventually(() => narrow.runtime.underWay[0]?.hasMarks);
    const locking = two.query('LOCK TABLES orders WRITE');
    t.ok(await stillWaits(locking), isWary ? 'that has asked' : 'that began before its router knew');
    link.release();
    await Promise.all([queued, locking]);
    await two.query('UNLOCK TABLES');
  }
});

t.test('a waiting WRITE lock lets open transactions end, and holds up new ones', async (t) => {
  const [holder, early, late] = [await connect(t), await connect(t), await connect(t)];
  const write = 'UPDATE orders SET price = price + 0 WHERE user_id = 1';
  await holder.query('LOCK TABLES plain WRITE');
  await holder.query('UNLOCK TABLES');
  await early.query('BEGIN');
  await early.query(write);
  const events = [];
  const noting = (event, promise) => promise.then(() => events.push(event));
  const locking = noting('locked', holder.query('LOCK TABLES orders WRITE, plain WRITE'));
  const isWaiting = `SELECT IS_USED_LOCK(${db.runtime.lockWatch.lockOf('plain')}) AS id`;
  const waiter = async () => (await direct.a(isWaiting))[0].id;
  await eventually(waiter);
  await late.query('BEGIN');
  const queued = noting('entered', late.query('SELECT COUNT(*) FROM orders'));
  const { lockWatch } = db.runtime;
  const mark = lockWatch.mark.bind(lockWatch);
  const verdicts = [];
  t.capture(lockWatch, 'mark', async (tables, entrant) => {
    const marked = await mark(tables, entrant);
    if (entrant?.hasBegun) verdicts.push(marked.isFree);
    return marked;
  });
  await early.query(write);
  await early.query('SELECT COUNT(*) FROM plain');
  t.same(verdicts, [true, true], "it does not wait for its own table, or for the lock's other one");
  await sleep(1200);
  t.same(events, [], 'even while the lock gives way');
  await early.query('COMMIT');
  await locking;
  t.ok(await stillWaits(queued));
  await holder.query('UNLOCK TABLES');
  await queued;
  await late.query('COMMIT');
});

t.test('a transaction that a deadlock has rolled back holds up no WRITE lock', async (t) => {
  const [holder, ...rivals] = [await connect(t), await connect(t), await connect(t)];
  const [rows] = await db.query('SELECT id FROM orders WHERE user_id = 1 ORDER BY id LIMIT 2');
  const write = (rival, at) => rival.query(`UPDATE orders SET price = 1 WHERE user_id = 1 AND id = ${rows[at].id}`);
  await holder.query('SET lock_wait_timeout = 1');
  for (const [at, rival] of rivals.entries()) await rival.query('BEGIN').then(() => write(rival, at));
  const outcomes = await Promise.allSettled(rivals.map((rival, at) => write(rival, 1 - at)));
  t.same(
    outcomes.flatMap(({ reason }) => reason?.errno ?? []),
    [1213],
  );
  await rivals[outcomes.findIndex(({ reason }) => !reason)].query('ROLLBACK');
  await t.resolves(holder.query('LOCK TABLES orders WRITE'));
});

t.test('a WRITE lock holds up stored code that reaches its table', async (t) => {
  const [holder, other] = [await connect(t), await connect(t)];
  await db.query('CREATE TABLE front (n INT)');
  await db.query('CREATE FUNCTION counted() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM plain)');
  await db.query('CREATE PROCEDURE fill() INSERT INTO front VALUES (1)');
  await db.query('CREATE TRIGGER count_first BEFORE INSERT ON front FOR EACH ROW SET NEW.n = counted()');
  for (const sql of ['SELECT counted()', 'INSERT INTO front VALUES (1)', 'CALL fill()']) {
    await holder.query('LOCK TABLES plain WRITE');
    await other.query('SELECT * FROM front');
    const waiting = other.query(sql);
    t.ok(await stillWaits(waiting), sql);
    await holder.query('UNLOCK TABLES');
    await waiting;
  }
});

t.test('LOAD DATA LOCAL', async (t) => {
  const load = (text, how, into = 'INTO TABLE orders') =>
    compare(
      t,
      ['BEGIN', `LOAD DATA LOCAL INFILE 'f' ${into} ${how}`, 'SELECT * FROM orders ORDER BY id, user_id', 'ROLLBACK'],
      { infileStreamFactory: () => Readable.from([...Buffer.from(text)].map((byte) => Buffer.of(byte))) },
    );
  await load(
    '30\t1\t1.5\ta\\tb\\\\\t2020-01-02\n31\t2\t\\N\té\\\n😀\t\\N\n1\t0\t9\tsame\t\\N\n32\t3\n33\t4\t1\tx\t\\N\textra\n',
    '',
  );
  await load(
    'head,"er\r\n30,1,"a,""b""",2\r\n31,2,NULL,3\r\n32,3,"NULL",4\r\n33,4,"a"b\r\n",5\r\n',
    `FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' LINES TERMINATED BY '\\r\\n' IGNORE 1 LINES (id, user_id, note, @p) SET price = @p * id`,
  );
  await load(
    'junk\nx>1||0||new;>30||2||\\n;',
    "FIELDS TERMINATED BY '||' ESCAPED BY '' LINES STARTING BY '>' TERMINATED BY ';' (id, user_id, note)",
    'REPLACE INTO TABLE orders',
  );
  await load(Buffer.from('30\t1\té\n', 'latin1'), 'CHARACTER SET latin1 (id, user_id, note)');

  await load('30,1,a,31,2,b,32,3', "FIELDS TERMINATED BY ',' LINES TERMINATED BY '' (id, user_id, note)");
  const [one, two] = [`${'30'.padStart(11)}${'1'.padStart(11)}`, `${'31'.padStart(11)}${'2'.padStart(11)}`];
  await load(`${one}       1.5a\\tb\n${two}       2.5é\n`, "FIELDS TERMINATED BY '' (id, user_id, price, note)");
  await load(`skipped\n${one}       1.5more\n${two}\n`, "FIELDS TERMINATED BY '' IGNORE 1 LINES (id, user_id, price)");
  await load(one + two, "FIELDS TERMINATED BY '' LINES TERMINATED BY '' (id, user_id)");

  const lines = Array.from({ length: 30_000 }, (_, at) => `${100 + at}\t${at % 9}\tabcdefghij\t1\n`).join('');
  const sql = "LOAD DATA LOCAL INFILE 'f' REPLACE INTO TABLE orders (id, user_id, note, price)";
  const infileStreamFactory = () => Readable.from([Buffer.from(lines), Buffer.from('99\t1\tx\tnot a number\n')]);
  await t.rejects(db.query({ sql, infileStreamFactory }), { errno: 1366 });
  t.equal(await valueOf(db, 'SELECT COUNT(*) FROM orders'), '12', 'a late error undoes the earlier batches');
  await t.rejects(db.query("LOAD DATA INFILE 'f' INTO TABLE orders"), refusal(/LOCAL/));
});

t.test('USE information_schema', (t) =>
  compare(t, [
    'USE information_schema',
    'SELECT DATABASE()',
    ['SELECT DISTINCT column_name AS name FROM columns WHERE table_name = ? ORDER BY 1', 'orders'],
    'SELECT * FROM orders',
    'DELETE FROM orders',
    'DROP TABLE orders',
    'CREATE TABLE made (a INT)',
    "SHOW TABLES LIKE 'ENGINES'",
    "SHOW COLUMNS FROM ENGINES LIKE 'SUPPORT'",
    'DESCRIBE ENGINES SUPPORT',
    'USE absent',
  ]).then(async () => {
    const connection = await connect(t);
    const database = await valueOf(connection, 'SELECT DATABASE()');
    await connection.query('USE information_schema');
    t.equal(await valueOf(connection, `SELECT COUNT(*) FROM ${database}.orders`), '12');
    t.match(await valueOf(connection, `SHOW CREATE TABLE ${database}.orders`), 'orders');
    await connection.query(`USE ${database}`);
    t.equal(await valueOf(connection, 'SELECT COUNT(*) FROM orders'), '12');
  }),
);

t.test('a file reads the same however it is cut', async (t) => {
  let seed = 7;
  const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const format = { fieldEnd: ',,', quote: '"', escape: '\\', lineStart: '', lineEnd: '\r\n' };
  const read = async (chunks) =>
    (await Readable.from(readRecords(Readable.from(chunks), format, 0, [])).toArray()).flat();
  const differing = [];
  for (let round = 0; round < 300; round++) {
    const bytes = Buffer.from(
      Array.from({ length: 30 }, () => ['a', 'N', ',', ',,', '"', '\\', '\r', '\r\n'][below(8)]).join(''),
    );
    const cut = below(bytes.length);
    const [whole, parts] = [await read([bytes]), await read([bytes.subarray(0, cut), bytes.subarray(cut)])];
    if (JSON.stringify(whole) !== JSON.stringify(parts)) differing.push({ text: String(bytes), cut });
  }
  t.same(differing, []);
});
