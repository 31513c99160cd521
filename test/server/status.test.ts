import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Fastify from 'fastify';
import { chromium } from 'playwright-core';
import t from 'tap';
import { segmint as plugin } from '../../src/server/index.ts';
import { startShardedNodes } from '../ops/sharded-node.ts';
import { ADMIN_TOKEN, segmint } from '../support/node.ts';
import { eventually, launchScript, need, root, run, scratchFolder } from '../support/processes.ts';
import { openStore } from '../support/stores.ts';

const MARKUP_NAME = '<img src=x>';
const SCREENS = { desktop: { width: 1280, height: 800 }, phone: { width: 360, height: 640 } };

t.test('in Chromium', async (t) => {
  const executablePath = need('chromium', 'chromium-browser');
  const [{ database, nodes, sql, databaseUrl, shardFile }, browser] = await Promise.all([
    startShardedNodes(t, { t_later: { shardKey: 'k', shards: 2 }, t_note: { shardKey: 'k', shards: 4 } }),
    chromium.launch({ executablePath }),
  ]);
  t.teardown(() => browser.close());
  const [node, other] = nodes;
  const page = await browser.newPage({ httpCredentials: { username: 'anyone', password: ADMIN_TOKEN } });
  const complaints = [];
  page.on('console', (message) => complaints.push(message.text()));
  const region = (name) => page.getByRole('region', { name, exact: true });
  const rows = (title) =>
    region(title)
      .locator('tbody tr')
      .evaluateAll((lines) => lines.map(({ cells }) => [...cells].map((cell) => cell.textContent.trim())));
  const byTag = async () => Object.fromEntries((await rows('Tags')).map(([tag, ...cells]) => [tag, cells]));
  const findings = async () => (await page.locator('h1, [role=alert]').allInnerTexts()).join('\n');

  /** Loads the page, and checks its first line on each screen. SCREENSHOTS names a folder for pictures of it. */
  async function expectFirstLine(t, name, pattern) {
    await page.goto(node.url);
    for (const [screen, size] of Object.entries(SCREENS)) {
      await page.setViewportSize(size);
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${screen}.png`), fullPage: true });
      const { y, height } = await page.locator('h1').boundingBox();
      const width = await page.evaluate('document.documentElement.scrollWidth');
      t.ok(y < 40 && y + height < size.height && width <= size.width, `nothing is out of sight on a ${screen}`);
    }
    t.match(await page.locator('h1').innerText(), pattern);
  }

  await t.test('it needs the admin token, and asks again after any other', async (t) => {
    const { stdout: token } = await segmint(['token', 'create', '--database-url', databaseUrl]);
    await eventually(async () => {
      const { status } = await node.call('POST', '/v1/snowflakes', undefined, {
        authorization: `Bearer ${token.trim()}`,
      });
      return status === 200;
    });
    for (const path of ['/', '/cache']) {
      for (const password of [undefined, 'wrong', token.trim()]) {
        const refusal = await node.call(
          'GET',
          path,
          undefined,
          password ? { authorization: `Basic ${btoa(`a:${password}`)}` } : {},
        );
        t.match([refusal.status, refusal.headers.get('www-authenticate')], [401, /^Basic /]);
      }
    }
  });

  await t.test('a newcomer is shown each port, and commands that draw a first ID', async (t) => {
    await expectFirstLine(t, 'new', 'All is well');
    const text = await region('Connect').innerText();
    t.match(text, `-P ${node.listening.mysqlPort} `);
    t.match(text, `-p ${node.listening.redisPort} `);
    t.match(text, 'SEGMINT_GRPC_PORT turns it on');
    const commands = await region('Connect').locator('pre').first().innerText();
    need('curl');
    t.match((await run('sh', ['-c', commands], { env: { TOKEN: ADMIN_TOKEN } })).stdout, '{"ids":["1"]}');
    for (const href of await page.locator('a').evaluateAll((links) => links.map(({ href }) => href)))
      t.equal((await page.request.get(href)).status(), 200, href);
  });

  await t.test('both nodes give the same figures, even for a tag that is leased by ranges', async (t) => {
    const tags = { ranged: { max: '9000000000000000000' }, invoice: { ordered: true }, unused: {} };
    for (const [tag, settings] of Object.entries(tags)) await node.call('PUT', `/v1/tags/${tag}`, settings);
    await sql('CREATE TABLE t_note (k INT PRIMARY KEY)');
    await sql('INSERT INTO t_note VALUES (0), (4), (8), (1), (2), (6)');
    const { history } = await openStore(t, databaseUrl);
    for (let round = 0; round < 4; round++) {
      const { counter } = (await other.call('GET', '/v1/tags/ranged')).body;
      // Until the node leases again.
      await eventually(async () => {
        await other.call('POST', '/v1/tags/ranged/ranges?count=1000000');
        return (await other.call('GET', '/v1/tags/ranged')).body.counter !== counter;
      });
      await database.query("UPDATE db1.segmint_history SET sampled_ms = 0 WHERE tag = '/'");
      await history.sampleIfDue();
    }
    const figures = (tags) => Object.entries(tags).map(([tag, cells]) => [tag, ...cells.slice(2)]);
    await eventually(async () => {
      const [there, here] = [(await page.goto(other.url), await byTag()), (await page.goto(node.url), await byTag())];
      return JSON.stringify(figures(there)) === JSON.stringify(figures(here));
    });

    await expectFirstLine(t, 'well', 'All is well');
    t.match(await byTag(), {
      ranged: { 2: /^[\d,]+ in \d+ second/, 3: /^[\d,]+$/, 4: /years$/ },
      unused: { 3: 'unknown', 4: 'unknown' },
      'invoice ordered': {},
    });
    t.same(
      (await rows('Nodes')).map(([id, state]) => [id, state]).sort(),
      [
        [`${node.nodeId} this node`, 'live'],
        [other.nodeId, 'live'],
      ].sort(),
    );
    t.match(await rows('Reshards'), [['t_order', '2 to 4', 'waiting', 'verified', '300 of 300']]);
    const shards = Object.fromEntries(await rows('Tables'));
    t.match(shards, {
      'a.t_note_0': '3 rows',
      'b.t_note_1': '1 row',
      'b.t_note_3': '0 rows',
      'a.t_order_0': '150 rows',
    });
    t.equal(await page.getByRole('img', { name: 'Rows in each shard of t_note' }).locator('rect').count(), 4);
    t.match(await region('Tables').innerText(), 'has not been created yet');
  });

  await t.test('a reshard that runs is told from one that has stopped or failed', async (t) => {
    const verify = (...more) =>
      launchScript('src/cli/main.ts', ['reshard', 'verify', '--shard-file', shardFile, ...more]);
    const becomes = (state) => eventually(async () => (await page.reload(), (await rows('Reshards'))[0][2] === state));
    await database.query('DELETE FROM db2.t_order_2 LIMIT 1');
    t.has(await verify().exited, { code: 1 });
    await expectFirstLine(t, 'reshard-failed', /The reshard of t_order failed: .*differ.*segmint reshard verify/);
    const slow = verify('--rate', '1');
    await becomes('running');
    await expectFirstLine(t, 'reshard-running', 'All is well');
    await slow.kill();
    await becomes('stopped');
    await expectFirstLine(t, 'reshard-stopped', /has stopped in phase "verifying".*segmint reshard verify/);
    t.has(await verify('--repair').exited, { code: 0 });
  });

  await t.test('a dead node comes first, and its name stays text', async (t) => {
    const insert = 'INSERT INTO db1.segmint_nodes VALUES (?, 0, UNIX_TIMESTAMP() * 1000 - ?, 1, 0)';
    await database.query(`${insert}; ${insert}`, [MARKUP_NAME, 130_000, 'long-gone', 9e7]);
    await expectFirstLine(t, 'dead-node', `Node ${MARKUP_NAME} has been silent for 2 minutes`);
    t.match((await rows('Nodes'))[0], [MARKUP_NAME, /^silent for/]);
    t.notMatch(await findings(), 'long-gone');
    t.equal(await page.locator('img, script, form').count(), 0);
  });

  await t.test('so do tags near their end, and a shard that is missing', async (t) => {
    for (const [tag, max] of [
      ['small', 1000],
      ['spent', 5],
    ])
      await node.call('PUT', `/v1/tags/${tag}`, { max: String(max) });
    await node.ids('small', 850);
    await node.ids('spent', 4);
    await database.query('DROP TABLE db3.t_note_3');
    await expectFirstLine(t, 'tags', 'Table t_note lacks its shard b.t_note_3');
    t.match(await findings(), /"spent" has no IDs left to lease[^]*"small" (has used [89]\d\.\d%|will run out)/);
    t.match((await byTag()).spent, { 4: 'all leased' });
    t.same(await node.ids('spent'), [5n], 'as the page says, a node still serves what it holds');
    t.same(complaints, []);
  });

  await t.test('a store that takes no writes is named as the cause', async (t) => {
    await database.query('SET GLOBAL read_only = 1');
    await expectFirstLine(t, 'read-only', /The store .* can't be read: the server is read-only/);
    await database.query('SET GLOBAL read_only = 0');
  });

  await t.test('with the databases down, it says why, and shows only what the node knows', async (t) => {
    await node.call('GET', '/metrics');
    await database.stop();
    await expectFirstLine(t, 'outage', /The store .* can't be read: .*ECONNREFUSED.*Don't restart nodes/);
    t.match(await findings(), /Source b .*ECONNREFUSED/);
    for (const name of ['Tags', 'Nodes', 'Reshards']) t.match(await region(name).innerText(), 'Unknown');
    t.match(await region('Tables').innerText(), 'a: unknown');
    t.equal((await rows('This node')).find(([tag]) => tag === 'order')[1], '999');
    t.equal(await node.metric('segmint_reshard_copied_rows'), 300, 'metrics keep their last figures');
  });
});

t.test('as a plugin', async (t) => {
  const app = Fastify();
  t.teardown(() => app.close());
  const databaseUrl = `sqlite:${scratchFolder()}/store.db`;
  await app.register(plugin, { databaseUrl });
  await app.register(plugin, { databaseUrl, prefix: '/ids' });
  app.get('/', async () => 'home');
  t.equal((await app.inject('/')).body, 'home');
  for (const url of ['/segmint', '/ids']) {
    const { body } = await app.inject(url);
    t.match(body, '<title>Segmint</title>');
    for (const [, href] of body.matchAll(/href="(\/[^"]*)"/g)) t.equal((await app.inject(href)).statusCode, 200, href);
  }
  t.equal((await app.inject({ url: '/ids', headers: { host: 'rebound.example' } })).statusCode, 403);

  await t.test('the manual holds only the docs, and each link between them leads somewhere', async (t) => {
    for (const name of ['package.json', 'docs/..%2Fpackage.json', 'docs/absent.md'])
      t.equal((await app.inject(`/ids/manual/${name}`)).statusCode, 404, name);
    const broken = [];
    for (const name of [
      'README.md',
      'CHANGELOG.md',
      ...readdirSync(join(root, 'docs')).map((file) => `docs/${file}`),
    ]) {
      const base = `http://localhost/ids/manual/${name}`;
      for (const [, href] of (await app.inject(base)).body.matchAll(/href="([^":]*)"/g)) {
        const { pathname, hash } = new URL(href, base);
        if (!/\/docs\/|README|CHANGELOG/.test(pathname)) continue;
        const { statusCode, body } = await app.inject(pathname);
        if (statusCode !== 200 || (hash && !body.includes(`id="${hash.slice(1)}"`))) broken.push(`${name}: ${href}`);
      }
    }
    t.same(broken, []);
  });
});
