import Fastify from 'fastify';
import { chromium } from 'playwright-core';
import t from 'tap';
import { segmint } from '../../src/server/index.ts';
import { startShardedNodes } from '../ops/sharded-node.ts';
import { ADMIN_TOKEN } from '../support/node.ts';
import { need, scratchFolder } from '../support/processes.ts';

const MARKUP_NAME = '<img src=x>';

t.test('in Chromium', async (t) => {
  const executablePath = need('chromium', 'chromium-browser');
  const [{ database, nodes }, browser] = await Promise.all([startShardedNodes(t), chromium.launch({ executablePath })]);
  t.teardown(() => browser.close());
  const [node, other] = nodes;
  const tags = { order: {}, invoice: { ordered: true }, small: { max: '1000' }, spent: { max: '5' }, unused: {} };
  for (const [tag, settings] of Object.entries(tags)) await node.call('PUT', `/v1/tags/${tag}`, settings);
  for (const [tag, count] of Object.entries({ order: 7, invoice: 3, small: 850, spent: 5 })) await node.ids(tag, count);
  await database.query(
    'INSERT INTO db1.segmint_nodes (node_id, started_ms, seen_ms, beat, floors_version) VALUES (?, 0, 0, 1, 0)',
    [MARKUP_NAME],
  );

  const page = await browser.newPage({ httpCredentials: { username: 'anyone', password: ADMIN_TOKEN } });
  const complaints = [];
  page.on('console', (message) => complaints.push(message.text()));
  const rows = async (title) => {
    const lines = await page.getByRole('region', { name: title, exact: true }).locator('tbody tr').allInnerTexts();
    return lines.map((line) => line.split('\t').map((cell) => cell.trim()));
  };

  await t.test('it needs the admin token', async (t) => {
    for (const headers of [{}, { authorization: `Basic ${btoa('anyone:wrong')}` }]) {
      const refusal = await node.call('GET', '/', undefined, headers);
      t.equal(refusal.status, 401);
      t.match(refusal.headers.get('www-authenticate'), /^Basic /);
    }
    t.equal((await page.goto(node.url)).status(), 200);
  });

  await t.test('it shows tags, nodes, slots, shards and reshards', async (t) => {
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
    const byTag = Object.fromEntries((await rows('Tags')).map(([tag, ...cells]) => [tag, cells]));
    t.match(byTag.order, ['1,001', '9,223,372,036,854,775,806', '0.0%', '993', /^\d/, 'over 1,000 years']);
    t.match(byTag.small, { 1: '1,000', 2: /^[89]\d\.\d%$/, 5: /^\d+ (second|minute)/ });
    t.match(byTag.spent, { 2: '100.0%', 5: 'exhausted' });
    t.same(byTag.unused.slice(3), ['–', '–', '–']);
    t.ok(byTag['invoice ordered']);

    const states = Object.fromEntries(await rows('Nodes'));
    t.match(states, { [`${node.nodeId} this node`]: 'live', [other.nodeId]: 'live', [MARKUP_NAME]: /^silent for/ });
    t.same((await rows('Worker slots')).map(([, holder]) => holder).sort(), [node.nodeId, other.nodeId].sort());
    t.match(await rows('Shards'), [
      ['a.t_order_0', /^\d+$/, /KiB/],
      ['b.t_order_1', /^\d+$/, /KiB/],
    ]);
    t.match(await rows('Reshards'), [['t_order', '2 to 4', 'verified', /^300 of 300/]]);
    t.equal(await page.locator('img, script, form, [role=alert]').count(), 0);
    t.same(
      complaints.filter((text) => !text.includes('favicon')),
      [],
    );
  });

  await t.test('with the databases down, it says so and shows what the node holds', async (t) => {
    await node.call('GET', '/metrics');
    await database.stop();
    t.equal((await page.reload()).status(), 200);
    const alerts = (await page.getByRole('alert').allInnerTexts()).join('\n');
    t.match(alerts, "The store can't be read");
    t.match(alerts, "Source b can't be read");
    t.equal((await rows('Tags')).find(([tag]) => tag === 'order')[4], '993');
    t.equal(await node.metric('segmint_reshard_copied_rows'), 300, 'metrics keep their last figures');
  });
});

t.test('as a plugin', async (t) => {
  const app = Fastify();
  t.teardown(() => app.close());
  const databaseUrl = `sqlite:${scratchFolder()}/store.db`;
  await app.register(segmint, { databaseUrl });
  await app.register(segmint, { databaseUrl, prefix: '/ids' });
  app.get('/', async () => 'home');
  t.equal((await app.inject('/')).body, 'home');
  for (const url of ['/segmint', '/ids']) t.match((await app.inject(url)).body, '<title>Segmint</title>');
  t.equal((await app.inject({ url: '/ids', headers: { host: 'rebound.example' } })).statusCode, 403);
});
