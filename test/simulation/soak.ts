import cluster from 'node:cluster';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { simulate } from './simulate.ts';

// npm run soak [-- <first seed> [<how many>]]
const [first = 1, count = process.argv[2] ? 1 : 100_000] = process.argv.slice(2).map(Number);
const SEEDS_AT_A_TIME = 100;
const REPORT_EVERY = 10_000;
const total = { seeds: 0, issued: 0, events: 0, failed: 0 };

async function runSeeds({ from, until }) {
  const sum = { seeds: until - from, issued: 0, events: 0, failed: 0 };
  for (let seed = from; seed < until; seed++) {
    const outcome = await simulate(seed).catch((error) => ({ violations: [error.stack], issued: 0, events: [] }));
    sum.issued += outcome.issued;
    sum.events += outcome.events.length;
    if (outcome.violations.length === 0) continue;
    sum.failed++;
    console.log(`Seed ${seed} failed. Replay it with: npm run soak -- ${seed}\n  ${outcome.violations.join('\n  ')}`);
  }
  return sum;
}

function* shares() {
  for (let from = first; from < first + count; from += SEEDS_AT_A_TIME) {
    yield { from, until: Math.min(from + SEEDS_AT_A_TIME, first + count) };
  }
}

function addToTotal(sum) {
  for (const name of Object.keys(total)) total[name] += sum[name];
  if (total.seeds % REPORT_EVERY < sum.seeds) console.log(`${total.seeds} of ${count} seeds`);
}

/** A seed replaces its process's timers, so each core gets a process. */
async function runInWorker(left) {
  const worker = cluster.fork();
  worker.on('exit', (code) => code === 0 || worker.emit('error', new Error('A process of the soak died')));
  await once(worker, 'message');
  for (const share of left) {
    worker.send(share);
    addToTotal((await once(worker, 'message'))[0]);
  }
  worker.disconnect();
}

if (cluster.isWorker) {
  // Most errors are the faults themselves, and their stacks are slow to collect.
  Error.stackTraceLimit = 0;
  process.on('message', async (share) => process.send(await runSeeds(share)));
  process.send('ready');
} else {
  const left = shares();
  if (count <= SEEDS_AT_A_TIME) addToTotal(await runSeeds(left.next().value));
  else await Promise.all(Array.from({ length: availableParallelism() }, () => runInWorker(left)));
  const { seeds, issued, events, failed } = total;
  console.log(`${seeds} seeds, ${issued} IDs, ${events} restarts and restores, ${failed} seeds failed`);
  process.exitCode = failed > 0 ? 1 : 0;
}
