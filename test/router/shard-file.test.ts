import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { place } from '../../src/router/catalog/placement.ts';
import { loadShardFile } from '../../src/router/catalog/shard-file.ts';
import { scratchFolder } from '../support/processes.ts';

const path = join(scratchFolder(), 'shards.yaml');
const load = (text) => (writeFileSync(path, text), loadShardFile(path));
const good = `sources:
  a: mysql://app:\${SHARD_PASSWORD}@db-a/shop
  b: mysql://app:secret@db-b/shop
tables:
  t_order:
    shardKey: user_id
    shards: 3
    id: { column: order_id, tag: order }
  t_old:
    shardKey: k
    nodes:
      - b.t_00
      - a.t_01
  t_country:
    broadcast: true
`;
process.env.SHARD_PASSWORD = 'p@ss/#word';

t.test('a shard file gives each table its nodes', async (t) => {
  const file = await load(good);
  const nodes = (name) => file.tables.get(name).nodes.map(({ source, table }) => `${source}.${table}`);
  t.same(nodes('t_order'), ['a.t_order_0', 'b.t_order_1', 'a.t_order_2']);
  t.same(nodes('t_old'), ['b.t_00', 'a.t_01']);
  t.same(nodes('t_country'), ['a.t_country', 'b.t_country']);
  t.same(await load(good.replace('shards: 3', 'shards: "3"')), file);
  t.equal(decodeURIComponent(new URL(file.sources.get('a')).password), 'p@ss/#word');
  t.same(await load(`\ufeff${good.replaceAll('\n', ' \r\n\r\n')}`), file, 'a BOM, CRLF and blank lines change nothing');
});

t.test('a mistake is reported with its line, and without passwords', async (t) => {
  for (const [from, to, message] of [
    ['shards: 3', 'shards: 0', /line 7: tables.t_order.shards must be a whole number/],
    ['shardKey: user_id', 'shardkey: user_id', /line 6: tables.t_order.shardkey is not a setting; use shardKey/],
    ['    shardKey: user_id\n', '', /line 5: tables.t_order needs a shardKey/],
    ['shards: 3', 'shards: 3\n    algorithm: crc', /line 8: .* must be one of mod, jump/],
    [', tag: order', '', /line 8: .* needs either a tag or snowflake/],
    ['a.t_01', 'c.t_01', /line 13: .* a source among a, b/],
    ['a.t_01', 'a.t_order_0', /line 9: .* t_order already uses/],
    ['broadcast: true', 'broadcast: true\n    shards: 2', /line 16: .* does not go with broadcast/],
    ['SHARD_PASSWORD', 'UNSET_NAME', /line 2: sources.a needs the environment variable UNSET_NAME/],
    ['db-b/shop', 'db-b', /line 3: sources.b must be a URL/],
    ['  b: mysql', '\tb: mysql', /line 3: Tabs/],
    ['a: mysql', 'a:\u00a0mysql', /line 2: .*no-break spaces/],
    ['t_old:', 't_order:', /line 9: .*unique/],
  ]) {
    const error = await load(good.replace(from, to)).catch((error) => error);
    t.match(error, { code: 'SEGMINT_BAD_CONFIG', message });
    t.notMatch(error.message, /secret|p@ss/);
  }
  await t.rejects(load(Buffer.from(good, 'utf16le')), { message: /UTF-8/ });
  await t.rejects(loadShardFile({ sources: {} }), { message: /sources must name at least one/ });
});

t.test("placement matches ShardingSphere's", async (t) => {
  for (const [algorithm, key, ...shards] of [
    ['mod', -1, 9, 15],
    ['mod', 9007199254740993n, 3, 1],
    ['java-int', -1, 1, 1],
    ['java-long', -1, 0, 0],
    ['java-long', 1000, 0, 8],
    ['java-long', 2147483648, 8, 0],
    ['java-long', 9007199254740993n, 3, 1],
    ['java-string', '1000', 3, 15],
    ['java-string', 'user_42', 6, 14],
    ['java-string', '订单', 9, 3],
  ]) {
    t.same([place(algorithm, key, 10), place(algorithm, key, 16)], shards, `${algorithm} ${key}`);
  }
});

t.test('one more shard under jump hash moves keys only to it', async (t) => {
  const staysOrMovesToLast = (key, shards) =>
    [place('jump', key, shards), shards].includes(place('jump', key, shards + 1));
  fc.assert(fc.property(fc.oneof(fc.bigInt(), fc.string()), fc.integer({ min: 1, max: 500 }), staysOrMovesToLast), {
    seed: 1,
  });
  const moved = Array.from({ length: 9000 }, (_, key) => place('jump', key, 9)).filter((shard) => shard === 8).length;
  t.ok(Math.abs(moved - 1000) < 100, `a ninth moves: ${moved}`);
  t.same([place('jump', 42, 57), place('jump', 0xdead10cc, 666), place('jump', 256, 1024)], [43, 361, 520]);
});
