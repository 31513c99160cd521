import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { isMariaDb } from '../support/mysql.ts';
import { transfer } from '../support/router-steps.ts';
import { openRouter, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);

async function openBank(t, options, on = servers) {
  const opened = await openRouter(
    t,
    on,
    { account: { shardKey: 'id', shards: 4 } },
    { crossSourceLockWaitSeconds: 1, ...options },
  );
  await opened.db.query(
    'CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0 CHECK (balance < 1000))',
  );
  await opened.db.query('INSERT INTO account (id) VALUES (0), (1), (2), (3)');
  return opened;
}
const balances = async (db) =>
  (await db.query('SELECT balance FROM account ORDER BY id'))[0].map(({ balance }) => balance);
const checkFailed = isMariaDb ? 4025 : 3819;
const set = (db, id, balance) => db.query('UPDATE account SET balance = ? WHERE id = ?', [balance, id]);

t.test('a statement that fails undoes only itself, on every shard', async (t) => {
  const { db } = await openBank(t, {}, [servers[0], servers[0]]);
  await t.rejects(db.query('INSERT INTO account (id) VALUES (4), (5), (6), (3)'), { code: 'ER_DUP_ENTRY' });
  await db.transaction(async (tx) => {
    await set(tx, 0, 1);
    await t.rejects(tx.query('INSERT INTO account (id) VALUES (4), (5), (6), (3)'), { code: 'ER_DUP_ENTRY' });
    await set(tx, 3, 900);
    await t.rejects(tx.query('UPDATE account SET balance = balance + 100'), { errno: checkFailed });
    await t.rejects(set(tx, 1, 1000), { errno: checkFailed });
  });
  t.same(await balances(db), [1, 0, 0, 900]);
});

t.test('a connection takes transaction statements', async (t) => {
  const { db } = await openBank(t);
  const connection = await db.getConnection();
  const run = (...statements) =>
    Promise.all(statements.map((sql) => (typeof sql === 'string' ? connection.query(sql) : set(connection, ...sql))));
  await run('BEGIN', [0, 1], 'SAVEPOINT one', [1, 1], [2, 1], 'savepoint two', 'ROLLBACK TO SAVEPOINT one', [3, 1]);
  await t.rejects(run('RELEASE SAVEPOINT two'), { errno: 1305 });
  t.same(
    [await balances(connection), await balances(db)],
    [
      [1, 0, 0, 1],
      [0, 0, 0, 0],
    ],
  );
  await run('START TRANSACTION', [1, 5], 'ROLLBACK');
  t.same(await balances(db), [1, 0, 0, 1], 'BEGIN commits what was open');

  await run('SET TRANSACTION ISOLATION LEVEL READ COMMITTED', 'START TRANSACTION READ ONLY', 'SELECT * FROM account');
  await db.query('UPDATE account SET balance = 2');
  t.same(await balances(connection), [2, 2, 2, 2]);
  await t.rejects(run([1, 7]), { errno: 1792 });
  await run('COMMIT', 'START TRANSACTION WITH CONSISTENT SNAPSHOT');
  await db.query('UPDATE account SET balance = 3');
  t.same(await balances(connection), [2, 2, 2, 2]);

  await run('COMMIT', 'SET autocommit = 0', [0, 4], 'COMMIT', [1, 4]);
  connection.release();
  await set(db, 1, 5);
  t.same(await balances(db), [4, 5, 3, 3], 'release rolls back');
  await t.rejects(connection.query('SELECT 1'), { code: 'SEGMINT_CLOSED' });
  await t.rejects(db.query('BEGIN'), refusal(/on the pool/));
});

t.test("a write outside a transaction has the session's isolation level", async (t) => {
  const { db } = await openBank(t);
  const [holder, writer] = [await db.getConnection(), await db.getConnection()];
  t.teardown(() => [holder, writer].forEach((each) => each.release()));
  await holder.query('BEGIN');
  await set(holder, 0, 5);
  await writer.query('SET innodb_lock_wait_timeout = 1');
  // Only under READ COMMITTED does an UPDATE pass over a locked row that it does not want.
  const passLockedRow = (where = '') => writer.query(`UPDATE account SET balance = 8 WHERE balance = 7 ${where}`);
  await writer.query('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
  await t.resolves(passLockedRow());

  await writer.query('BEGIN');
  const before = await balances(writer);
  await set(db, 1, 1);
  t.same(await balances(writer), before, 'a level that was set for one transaction is used up');
  await writer.query('COMMIT');

  await writer.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  await t.resolves(passLockedRow());
  await t.resolves(passLockedRow('AND id + 0 = id AND id IN (0, 4, 8, 12, 16, 20, 24, 28)'), 'on one shard too');
});

t.test('a named lock belongs to its connection, across transactions, until it is released', async (t) => {
  const { db, direct } = await openBank(t);
  const [mine, other] = [await db.getConnection(), await db.getConnection()];
  const take = async (connection) => Number((await connection.execute('SELECT GET_LOCK(?, 0) AS n', ['job']))[0][0].n);
  await mine.beginTransaction();
  t.equal(await take(mine), 1);
  await mine.rollback();
  t.same([await take(other), await take(mine)], [0, 1]);
  await mine.query("SELECT RELEASE_LOCK('job')");
  t.equal(await take(other), 0, 'it was taken twice');
  await mine.end();
  t.equal(await take(other), 1);
  await t.rejects(take(db), refusal(/on the pool/));
  await t.rejects(other.query("SELECT GET_LOCK('row', 0) FROM account"), refusal(/GET_LOCK/));

  await other.beginTransaction();
  await (await other.prepare('UPDATE account SET balance = ? WHERE id = ?')).execute([5, 1]);
  t.same(await balances(other), [0, 5, 0, 0]);
  await direct.a(`KILL ${(await direct.a("SELECT IS_USED_LOCK('job') AS id"))[0].id}`);
  await t.rejects(set(other, 0, 5), { code: 'SEGMINT_UNAVAILABLE' }, 'nothing runs once the lock is lost');
  await t.rejects(other.commit(), { code: 'SEGMINT_UNAVAILABLE' });
  await other.end();
  t.same(await balances(db), [0, 0, 0, 0]);
});

t.test('a deadlock ends in a retryable error for one side, and nothing after it commits alone', async (t) => {
  const { db } = await openBank(t);
  const errno = 1213;
  for (const other of [1, 2]) {
    const connections = [await db.getConnection(), await db.getConnection()];
    for (const [side, connection] of connections.entries()) {
      await connection.beginTransaction();
      await set(connection, side ? other : 0, side);
    }
    const finish = async (connection, side) => {
      const error = await set(connection, side ? 0 : other, side).then(
        () => undefined,
        (error) => error,
      );
      if (error) await t.rejects(set(connection, 3, 9), { errno });
      await connection.query(error ? 'ROLLBACK' : 'COMMIT');
      return error?.errno;
    };
    t.same((await Promise.all(connections.map(finish))).sort(), [errno, undefined]);
  }
  t.equal((await balances(db))[3], 0);

  const [holder, waiter] = [await db.getConnection(), await db.getConnection()];
  for (const [id, connection] of [holder, waiter].entries()) {
    await connection.beginTransaction();
    await set(connection, id, 7);
  }
  const lock = 'SELECT * FROM account WHERE id = 0 FOR UPDATE';
  await t.rejects(waiter.query(`${lock} NOWAIT`), { errno: isMariaDb ? 1205 : 3572 });
  await waiter.commit();
  t.equal((await balances(db))[1], 7, "a limit of the caller's own fails only the statement");
  await waiter.query('SET innodb_lock_wait_timeout = 1');
  await waiter.beginTransaction();
  await set(waiter, 1, 8);
  await t.rejects(waiter.query(lock), { errno: 1205 });
  for (const connection of [holder, waiter]) await connection.rollback();
});

t.test('transfers keep their total, with more of them at once than there are connections', async (t) => {
  const { db, open } = await openBank(t, { driver: { connectionLimit: 2 } });
  await db.query('INSERT INTO account (id) VALUES ?', [Array.from({ length: 196 }, (_, index) => [index + 4])]);
  const routers = [db, await open()];
  const expected = Array(200).fill(0);
  const move = async (_, index) => {
    const [from, to] = [(index * 7) % 200, (index * 31 + (index % 3)) % 200];
    const failure = await transfer(routers[index % 2], from, to, index % 10).then(
      () => undefined,
      (error) => error,
    );
    if (failure) return t.equal(failure.errno, 1213, failure.message);
    expected[from] -= index % 10;
    expected[to] += index % 10;
  };
  await Promise.all(Array.from({ length: 300 }, move));
  t.same(await balances(db), expected);
  t.ok(expected.some((balance) => balance !== 0));
});

t.test('a source that freezes fails its statements, and rolls their transactions back', async (t) => {
  const { db } = await openBank(t, { driver: { connectTimeout: 1000 } });
  const frozen = db.transaction(async (tx) => {
    await set(tx, 0, 1);
    await set(tx, 1, 1);
    servers[1].process.child.kill('SIGSTOP');
    // Its threads stop one by one.
    await sleep(300);
    await set(tx, 3, 1);
  });
  await t.rejects(frozen, { code: 'SEGMINT_UNAVAILABLE', message: /Source b .* stopped answering.*b.account_3/ });
  servers[1].process.child.kill('SIGCONT');
  t.same(await balances(db), [0, 0, 0, 0]);
});

t.test('releasing a connection stops its streams, and frees what they hold', async (t) => {
  const { db } = await openBank(t, { driver: { connectionLimit: 1 } });
  const connection = await db.getConnection();
  const rows = connection.stream('SELECT * FROM account');
  await rows.next();
  connection.release();
  t.same(await db.transaction(balances), [0, 0, 0, 0]);
  await t.rejects(rows.next(), { code: 'SEGMINT_CLOSED' });
});

t.test('a stream that is still waiting its turn when its connection is released opens nothing', async (t) => {
  const { db } = await openBank(t, { driver: { connectionLimit: 1 } });
  const connection = await db.getConnection();
  await connection.query('SET autocommit = 0');
  const first = connection.stream('SELECT * FROM account').next();
  connection.release();
  await t.rejects(first, { code: 'SEGMINT_CLOSED' });
  t.same(await db.transaction(balances), [0, 0, 0, 0]);
});

t.test("a connection keeps its settings, whatever the driver's resetOnRelease says", async (t) => {
  const { open } = await openBank(t);
  const resetting = await open({ driver: { resetOnRelease: true, connectionLimit: 1 } });
  resetting.on('connection', (connection) => connection.query("SET time_zone = '+05:00'"));
  for (const turn of ['first', 'second'])
    t.same((await resetting.query('SELECT TIMEDIFF(NOW(), UTC_TIMESTAMP()) AS zone'))[0], [{ zone: '05:00:00' }], turn);
});
