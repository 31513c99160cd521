import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Snapshot } from '../../src/router/transaction/snapshot.ts';
import { bankReads, bankTables, moveMoney, openAccounts } from '../support/bank.ts';
import { eventually, launchScript } from '../support/processes.ts';
import { openRouter, startServers } from '../support/router.ts';

const wanted = Number(process.env.SEGMINT_BANK_READS ?? 360);
t.setTimeout(120_000 + wanted * 50);

const servers = await startServers(t);
const { db, open, config } = await openRouter(t, [...servers, servers[0]], bankTables, { refreshIntervalMs: 200 });
await openAccounts(db);
const routers = [db, await open()];

async function startTeller() {
  const teller = launchScript('test/support/bank-teller.ts', [JSON.stringify(config)]);
  await eventually(() => teller.output.stdout.includes('ready'));
  return teller;
}

await t.test('no read is torn, while routers commit, freeze and die', async (t) => {
  const kinds = Object.entries(bankReads);
  const problems = [];
  let reads = 0;
  const goesOn = () => reads < wanted;
  const read = async (router) => {
    while (goesOn()) {
      const number = ++reads;
      const [kind, check] = kinds[number % kinds.length];
      const found = await check(router).catch((error) => error);
      // On one table too, a read that locks can lose a deadlock.
      const lostLock = /locking|INSERT/.test(kind) && [1205, 1213].includes(found.errno);
      if (number % 5000 === 0) t.comment(`${number} reads, ${problems.length} problems`);
      if (found === 0 || lostLock) continue;
      // A long run may not get to its end.
      if (problems.push(`${kind}: ${found}`) <= 20) t.comment(problems.at(-1));
    }
  };
  const disturb = async (teller) => {
    for (let round = 1; ; round++) {
      const next = goesOn() && reads + 200 < wanted && round > 1 && startTeller();
      await sleep(next ? 5000 : 300);
      teller.child.kill('SIGSTOP');
      // Now and then for so long that the servers drop it.
      await sleep(round % 8 === 0 ? 6000 : 300);
      teller.child.kill('SIGCONT');
      await sleep(300);
      await teller.kill('SIGKILL');
      if (!goesOn() && !next) return;
      teller = await (next || startTeller());
    }
  };
  const teller = await startTeller();
  await Promise.all([
    disturb(teller),
    ...routers.flatMap((router) => [moveMoney(router, goesOn), ...[1, 2, 3, 4].map(() => read(router))]),
  ]);
  t.same(problems.slice(0, 20), [], `${reads} reads`);
  t.ok(await eventually(async () => (await db.query('SELECT 1 FROM account WHERE balance <> 0'))[0].length > 0));
  await db.runtime.snapshots.lostHalves.check();
  t.same(db.runtime.snapshots.lostHalves.losses, [], 'and no half is reported lost');
});

await t.test('the same reads are torn when snapshots are not compared', async (t) => {
  Object.assign(Snapshot.prototype, { open: async () => {}, admits: async () => true });
  let moving = true;
  const moved = Promise.all([1, 2, 3].map(() => moveMoney(routers[1], () => moving)));
  for (const kind of ['sum', 'stream', 'REPEATABLE READ', 'READ COMMITTED'])
    t.ok(await eventually(async () => (await bankReads[kind](db)) !== 0), kind);
  moving = false;
  await moved;
});
