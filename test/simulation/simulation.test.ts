import t from 'tap';
import { DATABASE_EVENTS, simulate } from './simulate.ts';

const kinds = Object.values(DATABASE_EVENTS).flat();
const missing = new Set(kinds.flatMap((first) => kinds.map((second) => `${first}, ${second}`)));
const results = [];
// Any change to the store's statements deals the seeds anew, so a rare order of events may take some more of them.
for (let seed = 1; seed <= 500 || (missing.size > 0 && seed <= 3000); seed++) {
  const result = await simulate(seed);
  results.push({ seed, ...result });
  result.events.slice(1).forEach((event, at) => missing.delete(`${result.events[at]}, ${event}`));
}
const replayed = await simulate(7);

const failures = results.filter(({ violations }) => violations.length > 0);
t.same(
  failures.map(({ seed, violations }) => `npm run soak -- ${seed}: ${violations[0]}`),
  [],
  'no seed breaks a promise',
);
t.same({ seed: 7, ...replayed }, results[6], 'a seed replays alike');
t.ok(
  results.filter(({ events, issued }) => events.length > 1 && issued > 1000).length > 150,
  'seeds do restore and issue',
);
t.same([...missing], [], 'each kind of restart or restore follows each other, with a tag held to its promises');
