import fc from 'fast-check';
import t from 'tap';
import { extendTrace, rateOf } from '../../src/store/history/trace.ts';
import { newTagRow } from '../../src/store/tags/tag-rows.ts';

const row = (counter, more = {}) => ({ ...newTagRow('t', 1n, 1000), stamp: 'a', counter: BigInt(counter), ...more });
const totals = (...rows) =>
  rows.reduce((trace, each, index) => extendTrace(trace, each, index * 5000), undefined).points.map(([, n]) => n);

t.test('steady use gives its rate, whatever the size of the blocks, in a trace of bounded length', async (t) => {
  const steady = (perSecond, samplesInBlock, samples) => {
    let trace;
    const block = perSecond * 5 * samplesInBlock;
    for (let n = 0; n <= samples; n++) trace = extendTrace(trace, row(Math.ceil(n / samplesInBlock) * block), n * 5000);
    const ratio = rateOf(trace.points, samples * 5000) / perSecond;
    return JSON.stringify(trace).length < 3000 && ratio > 0.6 && ratio < 1.1;
  };
  const between = (min, max) => fc.integer({ min, max });
  t.doesNotThrow(() =>
    fc.assert(fc.property(between(1, 1e7), between(1, 120), between(400, 20_000), steady), { seed: 1, numRuns: 20 }),
  );
});

t.test('one lease gives no rate', async (t) => {
  t.equal(rateOf(extendTrace(extendTrace(undefined, row(1), 0), row(1001), 5000).points, 6000), undefined);
});

t.test('skips, restores and the turn of a day are not use', async (t) => {
  t.same(totals(row(1), row(101), row(1e9, { stamp: 'b' }), row(1e9 + 50, { stamp: 'b' })), [0, 100, 150]);
  t.same(totals(row(500), row(100), row(130)), [0, 30]);
  t.same(totals(row(1), row(9007, { tag: 't/2', start: 9000n })), [0, 7]);
});
