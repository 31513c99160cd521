// SEGMINT_CHAOS_ROUNDS=10 npx tap --timeout=0 test/reshard/2-table.chaos.ts runs it again and again.
import t from 'tap';
import { cleanUpReshard, finishReshard, rollBackReshard, startReshard, switchReads } from '../../src/reshard/index.ts';
import { sleep } from '../../src/waiting.ts';
import { startTraffic } from './traffic.ts';

t.jobs = 2;
const signal = (name, ...processes) => processes.forEach(({ child }) => child.kill(name));

/** The cutover comes about 1.7 s after the announcement, so this lands before, in or after it. */
async function killNearCutover({ launchCommand, reach }) {
  const runner = launchCommand('finish', '--yes');
  await reach(({ phase }) => phase.startsWith('finish'));
  await sleep(1600 + Math.random() * 250);
  await runner.kill();
}

async function splitAndDouble(t) {
  const traffic = await startTraffic(t, 1);
  const { db, servers, launch, launchCommand, command, reach, progress } = traffic;
  const [steady, doomed, paused, reader, plain] = await Promise.all([
    ...[true, true, false].map((locks) => launch('writer', { locks })),
    launch('reader'),
    launch('plain', { shards: 1 }),
  ]);

  const killed = launchCommand('start', '--shards=4', '--rate=300');
  const { rowsCopied } = await reach((status) => status.rowsCopied > 100);
  await Promise.all([killed.kill(), doomed.kill()]);
  await servers[1].stop();
  const outageAtMs = Date.now();
  await progress(steady, plain);
  const failed = traffic
    .entries([steady, plain])
    .filter((entry) => entry.atMs > outageAtMs && !/DEADLOCK/.test(entry.failed));
  t.same(failed, [], "the target's outage fails no write");
  t.ok((await reach(() => true)).queuedRepairs > 0);
  const resumed = command('start', '--shards=4', '--rate=1000');
  await servers[1].start();
  t.ok((await reach(() => true)).rowsCopied >= rowsCopied, 'the checkpoint is kept');
  await resumed;

  signal('SIGSTOP', paused, reader);
  for (const percent of [1, 5, 20, 50, 100]) await switchReads(db, 't_order', percent);
  await progress(steady);
  // A process that was paused in a transaction holds the finish up, as it should.
  const woken = sleep(7000).then(() => signal('SIGCONT', paused));
  await killNearCutover(traffic);
  await command('finish', '--yes');
  signal('SIGCONT', paused, reader);
  await Promise.all([progress(steady, paused, reader), woken]);
  await plain.kill();
  await cleanUpReshard(db, 't_order');

  const stalled = launchCommand('start', '--shards=8', '--rate=500');
  const plainOnFour = await launch('plain', { shards: 4 });
  await reach((status) => status.rowsCopied > 100);
  signal('SIGSTOP', stalled);
  await servers[1].restart();
  t.match(await startReshard(db, 't_order', { shards: 8 }), { verified: true }, 'a paused runner is replaced');
  await switchReads(db, 't_order', 50);
  await progress(steady, paused, reader, plainOnFour);
  await paused.kill();
  signal('SIGSTOP', reader);
  await finishReshard(db, 't_order');
  signal('SIGCONT', stalled);
  t.match(await stalled.exited, { code: 1 }, 'and does nothing when it wakes');
  await progress(steady);
  await plainOnFour.kill();
  await cleanUpReshard(db, 't_order');
  signal('SIGCONT', reader);
  await progress(steady, reader);
  await traffic.audit(8);
}

async function rollBackFromEachPhase(t) {
  const traffic = await startTraffic(t, 4);
  const { db, launch, reach, progress } = traffic;
  const working = await Promise.all([
    launch('writer', { locks: true }),
    launch('reader'),
    launch('plain', { shards: 4 }),
  ]);

  /** Rolls back while a transaction is open, which also keeps a start or a finish from getting any further. */
  async function rollBackIn(phase, begin) {
    const open = await db.getConnection();
    await open.beginTransaction();
    const write = () => open.query("UPDATE t_order SET touched = NOW(6) WHERE user_id = 4 AND token = 'seed4'");
    if (phase === 'preparing') await write();
    const interrupted = begin(write).then(
      () => 'ended',
      ({ message }) => message,
    );
    const early = phase === 'verified' ? [] : [interrupted.then((message) => Promise.reject(new Error(message)))];
    await Promise.race([reach((status) => status.phase === phase), ...early]);
    const rolledBack = rollBackReshard(db, 't_order');
    await reach((status) => status.phase === 'rolling-back');
    await open.commit();
    open.release();
    await rolledBack;
    t.match(await interrupted, /rolled back|ended/, `rollback from ${phase}`);
    await progress(...working);
  }
  const start = (rate) => startReshard(db, 't_order', { shards: 8, rate });
  await rollBackIn('preparing', () => start(0));
  await rollBackIn('backfill', () => start(100));
  await rollBackIn('verifying', () => start(1000));
  t.match(await start(0), { verified: true });
  await switchReads(db, 't_order', 100);
  await sleep(1200);
  await rollBackIn('verified', async () => {});
  t.match(await start(0), { verified: true });
  await rollBackIn('finishing', (write) => write().then(() => finishReshard(db, 't_order')));
  await traffic.audit(4);
}

for (let round = 0; round < Number(process.env.SEGMINT_CHAOS_ROUNDS ?? 1); round++) {
  t.test('1 to 4 to 8 loses nothing while processes die and stall, and a server restarts', splitAndDouble);
  t.test('a rollback from each phase keeps every write', rollBackFromEachPhase);
}
