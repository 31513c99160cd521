import fc from 'fast-check';
import t from 'tap';
import { Calendar } from '../../src/numbering/calendar.ts';

t.test('days start and end where the zone says', async (t) => {
  for (const [what, zone, at, date, start, end] of [
    ['the last moment', 'UTC', '2027-01-03T23:59:59.999Z', 20270103, '2027-01-03T00:00Z', '2027-01-04T00:00Z'],
    ['a new year', 'Asia/Shanghai', '2026-12-31T16:00Z', 20270101, '2026-12-31T16:00Z', '2027-01-01T16:00Z'],
    ['a leap day', 'Asia/Kathmandu', '2028-02-29T00:00Z', 20280229, '2028-02-28T18:15Z', '2028-02-29T18:15Z'],
    ['23 hours', 'America/New_York', '2024-03-10T12:00Z', 20240310, '2024-03-10T05:00Z', '2024-03-11T04:00Z'],
    ['25 hours', 'America/New_York', '2024-11-03T12:00Z', 20241103, '2024-11-03T04:00Z', '2024-11-04T05:00Z'],
    ['no midnight', 'America/Santiago', '2024-09-08T04:00Z', 20240908, '2024-09-08T04:00Z', '2024-09-09T03:00Z'],
    [
      'the last hour twice',
      'America/Santiago',
      '2024-04-07T03:30Z',
      20240406,
      '2024-04-06T03:00Z',
      '2024-04-07T04:00Z',
    ],
    ['midnight twice', 'America/Havana', '2024-11-03T05:30Z', 20241103, '2024-11-03T04:00Z', '2024-11-04T05:00Z'],
    [
      'back into yesterday',
      'America/St_Johns',
      '2010-11-07T03:00Z',
      20101107,
      '2010-11-07T02:30Z',
      '2010-11-08T03:30Z',
    ],
    ['after a skipped date', 'Pacific/Apia', '2011-12-30T10:00Z', 20111231, '2011-12-30T10:00Z', '2011-12-31T10:00Z'],
    ['before it', 'Pacific/Apia', '2011-12-30T09:59Z', 20111229, '2011-12-29T10:00Z', '2011-12-30T10:00Z'],
  ]) {
    t.same(
      new Calendar(zone).dayAt(Date.parse(at)),
      { date, startMs: Date.parse(start), endMs: Date.parse(end) },
      what,
    );
  }
});

t.test('in any zone, days adjoin and their dates rise', async (t) => {
  const times = fc.integer({ min: Date.UTC(2020, 0), max: Date.UTC(2060, 0) });
  const property = fc.property(fc.constantFrom(...Intl.supportedValuesOf('timeZone')), times, (zone, ms) => {
    const calendar = new Calendar(zone);
    const [day, next] = [calendar.dayAt(ms), calendar.dayAt(calendar.dayAt(ms).endMs)];
    const shown = Number(new Date(ms).toLocaleDateString('sv', { timeZone: zone }).replaceAll('-', ''));
    return (
      day.date === shown && day.startMs <= ms && ms < day.endMs && next.startMs === day.endMs && next.date > day.date
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 300 }));
});

t.test('an unknown zone is refused by name', async (t) => {
  t.throws(() => new Calendar('Asia/Beijing'), { code: 'SEGMINT_INVALID_ARGUMENT', message: /zone.*Asia\/Beijing/ });
  t.equal(new Calendar('asia/shanghai').zone, 'Asia/Shanghai');
});
