import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { createAllocator } from '../../src/allocator/allocator.ts';
import { Metrics } from '../../src/server/metrics.ts';
import { call } from '../support/node.ts';
import { eventually, freePort, launch, root, run, scratchFolder } from '../support/processes.ts';
import { readYaml } from './manifests.ts';
import { startShardedNodes } from './sharded-node.ts';

const { rules } = readYaml('monitoring/alerts.yaml').groups[0];
const dashboard = readYaml('monitoring/dashboard.json');
const docs = readFileSync(join(root, 'docs/monitoring.md'), 'utf8');
/** Only a node with TLS has it. See connections.test.ts. */
const TLS_METRIC = 'segmint_tls_expiry_timestamp_seconds';

async function startPrometheus(nodes) {
  const [folder, address] = [scratchFolder(), `127.0.0.1:${await freePort()}`];
  const config = readYaml('monitoring/prometheus.yml');
  config.global = { scrape_interval: '2s', evaluation_interval: '1s' };
  config.rule_files = config.rule_files.map((name) => join(root, 'monitoring', name));
  config.scrape_configs[0].static_configs[0].targets = nodes.map(({ url }) => new URL(url).host);
  writeFileSync(join(folder, 'prometheus.yml'), stringify(config));
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  const api = async (path) => (await call(`http://${address}`, 'GET', `/api/v1/${path}`, undefined, {})).body;
  return {
    ...launch('prometheus', flags, { cwd: folder }),
    api,
    query: (expr) => api(`query?query=${encodeURIComponent(expr)}`),
  };
}

t.test('every alert has a unit test that fires it, and a line in the docs', async (t) => {
  await run('promtool', ['test', 'rules', join(root, 'monitoring/alerts.test.yaml')]);
  const checks = readYaml('monitoring/alerts.test.yaml').tests.flatMap((test) => test.alert_rule_test);
  const fired = checks.filter((check) => check.exp_alerts.length > 0).map(({ alertname }) => alertname);
  t.same(
    rules.filter(({ alert }) => !fired.includes(alert) || !docs.includes(`\`${alert}\``)),
    [],
  );
});

t.test('Prometheus scrapes real nodes', async (t) => {
  const { nodes, sql } = await startShardedNodes(t);
  const prometheus = await startPrometheus(nodes);
  t.teardown(() => prometheus.kill());
  await nodes[0].call('PUT', '/v1/tags/order');
  await nodes[0].call('PUT', '/v1/tags/small', { max: '1000' });
  await Promise.all([...nodes.map((node) => node.ids('order', 21)), nodes[1].ids('small', 900)]);
  await t.rejects(sql('SELECT nothing FROM t_order'));

  const { body: exposition } = await nodes[0].call('GET', '/metrics');
  const lint = launch('promtool', ['check', 'metrics']);
  lint.child.stdin.end(exposition);
  t.same(await lint.exited, { code: 0, stdout: '', stderr: '' });
  const own = [...exposition.matchAll(/^# TYPE segmint_(\w+)/gm)].map(([, name]) => name);
  t.same(
    own.filter((name) => !docs.includes(`\`${name}\``)),
    [],
    'every metric is in the docs',
  );
  t.match(exposition, /^segmint_reshard_idle_seconds\{table="t_order",phase="verified"\} \d/m);
  t.match(exposition, 'segmint_reshard_copied_rows{table="t_order"} 300');

  const valueOf = async (expr) => (await prometheus.query(expr)).data.result[0].value[1];
  await eventually(async () => (await valueOf('sum(segmint_ids_issued_total{tag="order"})')) === '42');
  await eventually(() => valueOf('segmint_statement_failures_total > 0'));
  await eventually(() => valueOf('ALERTS{alertname="SegmintTagNearingEnd", alertstate="firing", tag="small"}'));

  const queries = [...rules, ...dashboard.panels.flatMap(({ targets = [] }) => targets)].map(({ expr }) =>
    expr.replaceAll('$job', 'segmint').replaceAll('$tag', '.*').replaceAll('$__rate_interval', '1m'),
  );
  const answers = await Promise.all(queries.map(prometheus.query));
  t.same(
    answers.filter(({ status }) => status !== 'success'),
    [],
    'every query runs',
  );
  const scraped = [TLS_METRIC, ...(await prometheus.api('label/__name__/values')).data];
  const named = [...queries, ...dashboard.templating.list.map(({ query }) => query)].flatMap(
    (query) => query.replace(/"[^"]*"/g, '').match(/\b[a-z]+_\w+\b(?!\()/g) ?? [],
  );
  t.ok(named.length > queries.length);
  t.same(
    named.filter((name) => !scraped.includes(name)),
    [],
    'every query names metrics that exist',
  );
});

t.test('many tags make a bounded number of series, and lose no count', async (t) => {
  const allocator = await createAllocator({ databaseUrl: `sqlite:${scratchFolder()}/store.db` });
  t.teardown(() => allocator.close());
  const tag = await allocator.createTag('order', { max: 1000 });
  const figures = (index) => ({
    ...tag,
    tag: `t${index}`,
    ordered: index === 0,
    issued: 2,
    held: 1,
    waiting: 0,
    used: index / 1000,
  });
  allocator.segments.figures = () => Array.from({ length: 900 }, (_, index) => figures(index));
  const exposition = await new Metrics(allocator).registry.metrics();
  t.equal(exposition.match(/^segmint_ids_issued_total/gm).length, 501);
  t.match(exposition, 'segmint_ids_issued_total{tag="(other)"} 800');
  t.match(exposition, 'segmint_tag_used_ratio{tag="(other)"} 0.899');
  t.match(exposition, 'segmint_tag_remaining_ids{tag="(other)"} 1000');
  t.notMatch(exposition, 'segmint_buffered_ids{tag="t0"}', 'an ordered tag has no buffer to run low');
});
