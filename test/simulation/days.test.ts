import t from 'tap';
import { simulateDays } from './simulate-days.ts';

const SEEDS = Number(process.env.SEGMINT_TEST_SEEDS ?? 200);
const results = [];
for (let seed = 1; seed <= SEEDS; seed++) results.push({ seed, ...(await simulateDays(seed)) });

const failures = results.filter(({ violations }) => violations.length > 0);
t.same(
  failures.map(({ seed, violations }) => `seed ${seed}: ${violations[0]}`),
  [],
  'no seed breaks a promise',
);
t.ok(
  results.filter(({ days, issued }) => days > 2 && issued > 500).length > SEEDS / 2,
  'seeds do pass midnights and issue',
);
t.ok(results.filter(({ restores }) => restores > 0).length > SEEDS / 4, 'and restore');
