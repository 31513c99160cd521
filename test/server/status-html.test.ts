import fc from 'fast-check';
import t from 'tap';
import { formatBytes, formatCount, formatSpan } from '../../src/server/status/format.ts';
import { html } from '../../src/server/status/html.ts';

t.test('a value never adds markup', async (t) => {
  const text = fc.string({ unit: fc.constantFrom('<', '>', '"', "'", '&', 'b', '/', '\\') });
  fc.assert(
    fc.property(text, (value) => /^<b>(&\w+;|&#39;|[^<>"'&])*<\/b>$/.test(html`<b>${[value]}</b>`.text)),
    { seed: 1 },
  );
  t.equal(html`<p>${[html`<b>${'<&>'}</b>`, 0, undefined, false]}</p>`.text, '<p><b>&lt;&amp;&gt;</b>0</p>');
});

t.test('figures read as people say them', async (t) => {
  t.same([1, 119, 120, 90_000, 9e6, 1e12].map(formatSpan), [
    '1 second',
    '119 seconds',
    '2 minutes',
    '25 hours',
    '104 days',
    'over 1,000 years',
  ]);
  t.same([0.25, 1234.5, 2n ** 63n - 2n].map(formatCount), ['0.25', '1,235', '9,223,372,036,854,775,806']);
  t.same([0, 16_384, 1.5 * 2 ** 30].map(formatBytes), ['0 B', '16 KiB', '1.5 GiB']);
});
