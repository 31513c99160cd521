import fc from 'fast-check';
import t from 'tap';
import { MAX_ID } from '../../src/limits.ts';
import { skipTarget } from '../../src/store/tags/skip-target.ts';
import { newTagRow } from '../../src/store/tags/tag-rows.ts';

const YEAR_MS = 365 * 86_400_000;
const cause = fc.constantFrom('vouched', 'restarted', 'replaced', 'lost', 'redeclared', 'declared');
const doubt = fc.record({ cause, ageMs: fc.oneof(fc.nat(100_000), fc.integer({ min: -YEAR_MS, max: 10 * YEAR_MS })) });
const doubts = fc.array(doubt, { maxLength: 40 });
const step = fc.integer({ min: 1, max: 2 ** 30 });
const holds = (...parts) =>
  t.doesNotThrow(() => fc.assert(fc.property(...parts.slice(1)), { seed: 16, numRuns: 500 }), parts[0]);

holds(
  'skips alone never carry a tag with no max past the end of a common column',
  fc.constantFrom(2n ** 31n, 2n ** 32n, 2n ** 53n),
  fc.bigInt(1n, 2n ** 31n - 1n),
  step,
  doubts,
  (end, left, step, doubts) => skipTarget(newTagRow('t', end - left, step), undefined, doubts) < end,
);

holds(
  'nor do they exhaust one, however busy, or take it back',
  fc.oneof(fc.bigInt(1n, 300n), fc.bigInt(1n, MAX_ID)),
  fc.nat(2 ** 30),
  doubts,
  (max, ids, doubts) => {
    const target = skipTarget({ ...newTagRow('t', 1n, 1000), max }, { dayIds: ids * 100, blockIds: ids }, doubts);
    return target >= 1n && target <= max;
  },
);

holds('an older backup is skipped no less far', doubt, fc.nat(YEAR_MS), ({ cause, ageMs }, olderMs) => {
  const target = (ageMs) => skipTarget(newTagRow('t', 1n, 1000), undefined, [{ cause, ageMs }]);
  return target(ageMs + olderMs) >= target(ageMs);
});

const busy = { dayIds: 864_000_000, blockIds: 6_000_000 };
t.ok(
  skipTarget(newTagRow('t', 2_000_000_000n, 1000), busy, [{ cause: 'restarted', ageMs: 86_400_000 }]) > 2_864_000_000n,
  'but a day of real use does carry a tag past 2^31',
);
