// SEGMINT_CHAOS_ROUNDS=10 npx tap --timeout=0 test/router/keys/chaos.test.ts goes on for longer, and through a reshard.
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { cleanUpReshard, finishReshard, startReshard } from '../../../src/reshard/index.ts';
import { quick } from '../../reshard/support.ts';
import { eventually, launchScript } from '../../support/processes.ts';
import { openRouter, startServers } from '../../support/router.ts';
import { keyFaults } from './check-keys.ts';

const rounds = Number(process.env.SEGMINT_CHAOS_ROUNDS ?? 1);
const servers = await startServers(t);
const { db, direct, config } = await openRouter(t, servers, { u: { shardKey: 'k', shards: 2, lookups: ['coupon'] } });
await db.query(
  `CREATE TABLE u (k INT, no INT, email VARCHAR(9) COLLATE utf8mb4_general_ci UNIQUE, coupon INT, PRIMARY KEY (k, no))`,
);

let seed = 0;
let printed = '';
const count = () => printed.split('done').length;
function launchRacer() {
  const script = fileURLToPath(new URL('racer.ts', import.meta.url));
  const racer = launchScript(script, [JSON.stringify({ config, seed: ++seed })]);
  racer.child.stdout.on('data', (text) => (printed += text));
  t.teardown(() => racer.kill());
  return racer;
}

async function progress(statements) {
  const goal = count() + statements;
  await eventually(() => count() >= goal, 120_000);
}

async function raceThrough(t, name, disturb) {
  const racers = [launchRacer(), launchRacer(), launchRacer()];
  await progress(40);
  await disturb(racers);
  await progress(20);
  await Promise.all(racers.map((racer) => racer.kill()));
  // The router of this process finishes the commits that were cut short.
  for (const server of servers) await eventually(async () => (await server.query('XA RECOVER')).length === 0);
  t.strictSame(await keyFaults(direct), [], name);
  t.strictSame(printed.match(/^wrong.*/gm), null, `${count()} statements`);
}

t.test('racing writes never leave a value twice, a row unfound or an entry without a row', async (t) => {
  for (let round = 0; round < rounds; round++) {
    await raceThrough(t, 'routers are frozen and killed, and a server is killed', async ([frozen, doomed]) => {
      frozen.child.kill('SIGSTOP');
      await servers[round % 2].restart();
      await doomed.kill();
      frozen.child.kill('SIGCONT');
    });
  }

  if (rounds > 1) {
    await raceThrough(t, 'a reshard', async ([frozen, doomed]) => {
      await startReshard(db, 'u', { shards: 4, ...quick });
      await doomed.kill();
      await finishReshard(db, 'u', { ...quick, patienceMs: 120_000 });
      await progress(200);
      frozen.child.kill('SIGSTOP');
      setTimeout(() => frozen.child.kill('SIGCONT'), 3000);
      await cleanUpReshard(db, 'u', quick);
    });
  }
});
