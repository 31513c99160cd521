import t from 'tap';
import { decisionPrefix, xidOf } from '../../src/router/transaction/decision.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually, launchScript } from '../support/processes.ts';
import { afterStep, commitSteps, transfer } from '../support/router-steps.ts';
import { openRouter, startServers } from '../support/router.ts';

const servers = await startServers(t);
const { db, direct, config } = await openRouter(
  t,
  servers,
  { account: { shardKey: 'id', shards: 2 } },
  { refreshIntervalMs: 100 },
);
await db.query('CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0)');
await db.query('INSERT INTO account (id) VALUES ?', [Array.from({ length: 60 }, (_, id) => [id])]);
let unused = 0;
const freshPair = () => (unused += 2);

/** The balances of a pair, once nothing locks them. */
const settled = (from) =>
  eventually(async () => {
    const [[a], [b]] = await Promise.all(
      ['a', 'b'].map((source, shard) =>
        direct[source](`SELECT balance FROM account_${shard} WHERE id = ${from + shard} FOR UPDATE NOWAIT`),
      ),
    );
    return [a.balance, b.balance];
  });
const balances = (committed) => (committed ? [-1, 1] : [0, 0]);
const nothingPrepared = () =>
  eventually(async () => (await Promise.all(servers.map((server) => server.query('XA RECOVER')))).flat().length === 0);

t.test('a router that is killed or stopped at any step leaves all or nothing, and no locks', async (t) => {
  const crash = async (signal, [step, committed]) => {
    const from = freshPair();
    const router = launchScript('test/support/router-crash.ts', [JSON.stringify({ config, step, signal, from })]);
    await eventually(() => router.output.stdout.includes('reached'));
    t.same(await settled(from), balances(committed), `${signal} after ${step}`);
    if (signal === 'SIGKILL') return;
    const { stdout } = await router.kill('SIGCONT');
    t.match(stdout, committed ? 'committed' : 'failed', 'the router tells the truth when it wakes');
    t.same(await settled(from), balances(committed));
  };
  await Promise.all(['SIGKILL', 'SIGSTOP'].flatMap((signal) => commitSteps.map((step) => crash(signal, step))));
  t.ok(await nothingPrepared());
});

t.test('a source that restarts at any step leaves all or nothing, and no locks', async (t) => {
  for (const [index, server] of servers.entries()) {
    for (const [step, decided] of commitSteps) {
      const from = freshPair();
      afterStep(step, () => server.restart());
      const committed = await transfer(db, from, from + 1).then(
        () => true,
        (error) => (t.equal(error.code, 'SEGMINT_UNAVAILABLE'), false),
      );
      t.equal(committed, decided || (index === 1 && step === 'XA PREPARE'), `source ${index} after ${step}`);
      t.same(await settled(from), balances(committed));
    }
  }
  t.ok(await nothingPrepared());
});

t.test('recovery may run at any step of a live commit', async (t) => {
  for (const [step] of commitSteps) {
    const from = freshPair();
    afterStep(step, () => db.runtime.recovery.run().then(() => db.runtime.recovery.run()));
    await transfer(db, from, from + 1);
    t.same(await settled(from), balances(true), step);
  }
});

t.test('recovery leaves a branch to a coordinator that is about to finish it', async (t) => {
  const source = db.runtime.sources.get('b');
  const control = source.control.bind(source);
  const [decided, listed, ended] = [0, 1, 2].map(() => {
    let reach;
    return Object.assign(new Promise((resolve) => (reach = resolve)), { reach });
  });
  const sent = [];
  await db.runtime.recovery.run();
  // Recovery first sees the branch just after the decision, and gets no further until the commit has ended.
  source.control = async (sql) => {
    if (!sql.startsWith('XA')) return control(sql);
    const isFirst = sent.push(sql) === 1;
    await (isFirst ? decided : ended);
    return control(sql).finally(listed.reach);
  };
  t.teardown(() => void delete source.control);
  afterStep('; COMMIT', () => (decided.reach(), listed));
  await transfer(db, freshPair(), unused + 1).finally(ended.reach);
  await db.runtime.recovery.run();
  t.same([...new Set(sent)], ['XA RECOVER']);
  t.same(await settled(unused), balances(true));
});

t.test('a lost answer to the deciding commit is looked up, or reported as unknown', async (t) => {
  const lose = () => Promise.reject(db.runtime.sources.first.unavailable(new Error('lost')));
  afterStep('; COMMIT', lose);
  await transfer(db, freshPair(), unused + 1);
  t.same(await settled(unused), balances(true));

  afterStep('; COMMIT', async () => {
    // MariaDB lets others finish a prepared branch only when its connection is gone. MySQL lets them at once.
    const holders = 'SELECT trx_mysql_thread_id AS id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0';
    if (isMariaDb) await servers[1].query(`KILL ${(await servers[1].query(holders))[0].id}`);
    await nothingPrepared();
    await direct.a('DELETE FROM segmint_decisions');
    return lose();
  });
  await t.rejects(transfer(db, freshPair(), unused + 1), /outcome is unknown/, 'recovery finished it, and forgot it');
  t.same(await settled(unused), balances(true));

  afterStep('; COMMIT', () => servers[0].stop().then(lose));
  await t.rejects(transfer(db, freshPair(), unused + 1), {
    code: 'SEGMINT_UNAVAILABLE',
    message: /outcome is unknown/,
  });
  await db.runtime.recovery.run();
  t.equal((await servers[1].query('XA RECOVER')).length, 1, 'nothing is guessed while the decider is down');
  t.ok(db.runtime.recovery.oldestPreparedMs > 0);
  await servers[0].start();
  t.same(await settled(unused), balances(true));
  await eventually(() => db.runtime.recovery.oldestPreparedMs === 0);
});

t.test("old decisions are deleted once their branches are gone, and others' branches are left alone", async (t) => {
  const [a, b] = db.runtime.sources.all;
  const [done, pending] = ['1', '2'].map((digit) => decisionPrefix(a, 1000) + digit.repeat(20));
  const from = freshPair();
  await direct.b("XA START 'other'; UPDATE account_1 SET balance = 5 WHERE id = 1; XA END 'other'; XA PREPARE 'other'");
  const owner = await b.acquire('held');
  // This keeps recovery from finishing the branch, as MariaDB always does while its connection lives.
  if (!isMariaDb) await owner.query('SET xa_detach_on_prepare = OFF');
  const xid = xidOf(pending, b);
  await owner.query(
    `XA START ${xid}; UPDATE account_1 SET balance = 1 WHERE id = ${from + 1}; XA END ${xid}; XA PREPARE ${xid}`,
  );
  await direct.a('INSERT INTO segmint_decisions VALUES ?', [[done, pending].map((id) => [id, '["b"]'])]);
  const left = async () =>
    (await direct.a('SELECT id FROM segmint_decisions WHERE id IN (?)', [[done, pending]])).map(({ id }) => String(id));
  await eventually(async () => (await left()).length < 2);
  t.same(await left(), [pending]);
  owner.destroy();
  t.same(await settled(from), [0, 1]);
  await eventually(async () => (await left()).length === 0);
  t.match(await servers[1].query('XA RECOVER'), [{ data: /other/ }]);
});
