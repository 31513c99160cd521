import { join } from 'node:path';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { root, run } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';
import { startBareFastify, startBuiltNode, wrk } from '../support/http.ts';

const database = await startMysql({ durable: true });
const databaseUrl = await database.createDatabase();
const [node, bare] = await Promise.all([
  startBuiltNode(databaseUrl, { SEGMINT_ANONYMOUS_IDS: 'true' }),
  startBareFastify(),
]);
await node.call('PUT', '/v1/tags/order');
const create = [join(root, 'dist/cli/main.js'), 'token', 'create', '--tags', 'order', '--database-url', databaseUrl];
const narrow = (await run(process.execPath, create)).stdout.trim();

const load =
  ({ url }, path, token = '') =>
  async () =>
    (await wrk(url + path, { method: 'GET', seconds: 1, token })).perSecond;
const path = '/api/segment/get/order';

async function compare(loads, rounds) {
  await alternate(loads, 1);
  return alternate(loads, rounds);
}

const unit = 'requests/s';
const [value, baseline] = await compare([load(node, path), load(bare, path)], 9);
report("Leaf's route, against bare Fastify returning text", { value, baseline, unit, atLeast: 1 });

const tinyidPath = `/tinyid/id/nextIdSimple?bizType=order&token=${narrow}`;
if (!/^\d+$/.test((await node.call('GET', tinyidPath)).body)) throw new Error("tinyid's route gives no ID");
const [tinyid, withNarrow, withAdmin] = await compare(
  [load(node, tinyidPath), load(node, path, narrow), load(node, path, ADMIN_TOKEN)],
  3,
);
report("tinyid's route, against the same", { value: tinyid, baseline, unit });
report('A narrower token, against the admin token', { value: withNarrow, baseline: withAdmin, unit });

await Promise.all([node.kill('SIGTERM'), bare.kill()]);
await database.stop();
