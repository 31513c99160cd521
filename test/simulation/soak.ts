import { simulate } from './simulate.ts';

// npm run soak [-- <first seed> [<how many>]]
const [first = 1, count = process.argv[2] ? 1 : 100_000] = process.argv.slice(2).map(Number);
const total = { issued: 0, events: 0, failed: 0 };
// Most errors are the faults themselves, and their stacks are slow to collect.
if (count > 1) Error.stackTraceLimit = 0;

for (let seed = first; seed < first + count; seed++) {
  const {
    violations,
    issued = 0,
    events = [],
  } = await simulate(seed).catch((error) => ({ violations: [error.stack] }));
  total.issued += issued;
  total.events += events.length;
  if (violations.length > 0) {
    total.failed++;
    console.log(`Seed ${seed} failed. Replay it with: npm run soak -- ${seed}\n  ${violations.join('\n  ')}`);
  }
  if (seed % 10_000 === 0) console.log(`${seed - first + 1} of ${count} seeds`);
}
console.log(`${count} seeds, ${total.issued} IDs, ${total.events} restarts and restores, ${total.failed} seeds failed`);
process.exitCode = total.failed > 0 ? 1 : 0;
