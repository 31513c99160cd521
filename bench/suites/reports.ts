// Reporting queries on a shop of 5 million rows over two servers. SCALE=0.02 only checks that it runs.
import { fileURLToPath } from 'node:url';
import { startMysql } from '../../test/support/mysql.ts';
import { run } from '../../test/support/processes.ts';
import { report } from '../report.ts';
import { latest, reports } from '../reports/queries.ts';
import { fillShop, rulesOf, shopOf } from '../reports/shop.ts';

const scale = Number(process.env.SCALE ?? 1);
const servers = await Promise.all(
  [0, 1].map(() => startMysql({ args: ['--innodb-buffer-pool-size=2G'], redoLog: '1G' })),
);

async function filled(server, name, shop, place = undefined) {
  const url = await server.createDatabase(name);
  await fillShop(shop, (sql) => server.query(sql, [], name), place);
  return url;
}

async function split(name, shop) {
  const [a, b] = await Promise.all(servers.map((server, place) => filled(server, name, shop, place)));
  return { sources: { a, b }, tables: rulesOf(shop) };
}

const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

try {
  const shop = shopOf(scale);
  const { orders, customers } = shopOf(scale / 10);
  const [config, unsplitUrl] = await Promise.all([split('shop', shop), filled(servers[1], 'unsplit', shop)]);
  const tenth = await split('tenth', { orders, customers });

  const child = fileURLToPath(new URL('../reports/measure.js', import.meta.url));
  const { stdout } = await run(process.execPath, [
    child,
    JSON.stringify({ config, tenth, unsplitUrl, reports, latest }),
  ]);
  const { times, joined, alone, joinedTenth, peakMb } = JSON.parse(stdout);
  const entries = Object.entries(times);
  for (const [name, { value, baseline, plan }] of entries)
    report(`${name} (${plan}), against one unsplit server`, { value, baseline, unit: 'ms', atMost: 5 });
  const ratios = entries.map(([, { value, baseline }]) => value / baseline);
  report('geometric mean of those ratios', { value: geometricMean(ratios), unit: 'times', atMost: 1 });
  const inside = entries.map(([, { inTransaction, baseline }]) => inTransaction / baseline);
  const worst = Math.max(...inside);
  report('in a transaction, their geometric mean', { value: geometricMean(inside), unit: 'times' });
  report(`in a transaction, the worst (${entries[inside.indexOf(worst)][0]})`, { value: worst, unit: 'times' });
  report('peak memory', { value: peakMb, unit: 'MB', atMost: 256 });
  report('latest 20 with a join, against without', { value: joined, baseline: alone, unit: 'ms', atMost: 3 });
  // A fifth is left for noise.
  report('the same, against a tenth of the rows', { value: joined, baseline: joinedTenth, unit: 'ms', atMost: 1.2 });
} finally {
  await Promise.all(servers.map((server) => server.stop()));
}
