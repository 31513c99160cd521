import t from 'tap';
import { tagStoreOf } from '../../src/cli/reshard-store.ts';
import { createClient } from '../../src/client/index.ts';
import { finishReshard, startReshard } from '../../src/reshard/index.ts';
import { quick, reshardFully } from '../reshard/support.ts';
import { serveHere } from '../server/token-service.ts';
import { today, zone } from '../store/numbered-contract.ts';
import { ADMIN_TOKEN } from '../support/node.ts';
import { openRouter, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const servers = [server, server];
const { allocator, url } = await serveHere(t);
const client = createClient({ urls: [url], token: ADMIN_TOKEN });
t.teardown(() => client.close());
const daily = { digits: 6, zone };
const numberedBy = (tag, shards = 2) => ({ o: { shardKey: 'user_id', shards, id: { column: 'id', tag } } });
const insert = async (db) => (await db.query('INSERT INTO o (user_id) VALUES (1), (2)'))[0].insertIds.map(BigInt);

t.test('such tags number a split table, and routers open on their rows', async (t) => {
  for (const [tag, settings] of Object.entries({
    day: { daily },
    mix: { scrambled: true },
    both: { daily, scrambled: true },
  })) {
    const { start } = await allocator.createTag(tag, settings);
    const { db, open } = await openRouter(t, servers, numberedBy(tag), { ids: allocator });
    await db.query('CREATE TABLE o (id BIGINT PRIMARY KEY, user_id INT)');
    const ids = [...(await insert(db)), ...(await insert(await open({ ids: client })))];
    const counters = await Promise.all(ids.map(async (id) => (await allocator.decode(tag, id)).counter - start));
    t.strictSame(counters, [0n, 1n, 2n, 3n], tag);
    t.same((await db.query('SELECT id FROM o'))[0].map(({ id }) => String(id)).sort(), ids.map(String).sort());
  }
});

t.test('a tag that could give an ID which a table holds is refused, however far its counter is', async (t) => {
  const holding = (id) => async (direct) => {
    for (const shard of [0, 1])
      await direct['ab'[shard]](`CREATE TABLE o_${shard} (id BIGINT PRIMARY KEY, user_id INT)`);
    await direct.b(`INSERT INTO o_1 VALUES (${id}, 1)`);
  };
  await allocator.createTag('low', { scrambled: true, max: 9999 });
  await allocator.nextMany('low', 1000);
  const open = (tag, id) => openRouter(t, servers, numberedBy(tag), { ids: client, before: holding(id) });
  await t.rejects(open('low', 500), { code: 'SEGMINT_BAD_CONFIG', message: /--start 501/ });
  await t.rejects(open('both', `${today()}000001`), { code: 'SEGMINT_BAD_CONFIG' });
  await t.rejects(open('day', 2n ** 60n), { code: 'SEGMINT_BAD_CONFIG', message: /more digits/ });
  await allocator.createTag('high', { scrambled: true, start: 501, max: 9999 });
  for (const tag of ['high', 'day']) t.ok((await insert((await open(tag, 500)).db)).every((id) => id > 500n));
});

t.test('a reshard hands a table over to such a tag only if it lies above the old IDs', async (t) => {
  const tags = tagStoreOf(allocator.store);
  async function unsplit(tag, id = 'BIGINT AUTO_INCREMENT') {
    const { db, open } = await openRouter(t, servers, numberedBy(tag, 1), { ids: allocator });
    await db.query(`CREATE TABLE o (id ${id} PRIMARY KEY, user_id INT NOT NULL)`);
    await insert(db);
    return { db, admin: await open() };
  }
  for (const [tag, id] of [['high'], ['both'], ['mix', 'BIGINT']]) {
    const { db, admin } = await unsplit(tag, id);
    await reshardFully(admin, 'o', { shards: 2 }, { tags });
    t.ok(
      (await insert(db)).every((id) => id > 500n),
      tag,
    );
  }
  for (const [tag, id, code] of [
    ['low', undefined, 'SEGMINT_BAD_CONFIG'],
    ['day', 'INT AUTO_INCREMENT', 'SEGMINT_EXHAUSTED'],
  ]) {
    const { db, admin } = await unsplit(tag, id);
    await startReshard(admin, 'o', { shards: 2, ...quick });
    await t.rejects(finishReshard(admin, 'o', { ...quick, tags }), { code });
    t.strictSame(await insert(db), [3n, 4n], 'the table goes on as it was');
  }
});
