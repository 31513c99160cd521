import { existsSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CACHE } from '../../scripts/unpack-mysql.js';
import { Ledger } from '../support/ledger.ts';
import { isMariaDb, startMysql } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { gtidOptions } from '../support/replication.ts';
import { openAllocator } from '../support/stores.ts';

const UNPACKED_PLUGINS = join(CACHE, 'mysql/root/usr/lib/mysql/plugin');
const GROUP_OPTIONS = [
  ...(existsSync(UNPACKED_PLUGINS) ? [`--plugin-dir=${UNPACKED_PLUGINS}`] : []),
  '--plugin-load-add=group_replication.so',
  '--performance-schema=1',
  '--report-host=127.0.0.1',
  ...[
    'group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa',
    'start-on-boot=0',
    'single-primary-mode=0',
    // The members then talk over their own loopback ports.
    'communication-stack=MYSQL',
    'ssl-mode=DISABLED',
    'recovery-use-ssl=0',
  ].map((option) => `--group-replication-${option}`),
];

async function startGroup() {
  const members = await Promise.all([1, 2].map((id) => startMysql({ args: [...gtidOptions(id), ...GROUP_OPTIONS] })));
  for (const [index, { port, query }] of members.entries()) {
    await query(`SET GLOBAL group_replication_local_address = '127.0.0.1:${port}',
        GLOBAL group_replication_group_seeds = '127.0.0.1:${members[0].port}',
        GLOBAL group_replication_bootstrap_group = ${Number(index === 0)};
      CHANGE REPLICATION SOURCE TO source_user = 'root' FOR CHANNEL 'group_replication_recovery';
      START GROUP_REPLICATION`);
  }
  const online = "SELECT 1 FROM performance_schema.replication_group_members WHERE member_state = 'ONLINE'";
  await eventually(async () => (await members[1].query(online)).length === 2);
  return members;
}

if (isMariaDb) t.pass('MariaDB has no group replication');
else {
  await t.test(
    'the members of a multi-primary group are one store, and a change of member costs nothing',
    async (t) => {
      const members = await startGroup();
      const proxy = await startProxy(members[0].port);
      t.teardown(() => Promise.all(members.map((member) => member.stop())).then(proxy.close));
      const url = await members[0].createDatabase('ids');
      const nodes = [await openAllocator(t, url)];
      await nodes[0].createTag('plain');
      await nodes[0].createTag('ordered', { ordered: true });
      nodes.push(...(await Promise.all([members[1].url('ids'), proxy.url(url)].map((url) => openAllocator(t, url)))));

      const ledgers = { plain: new Ledger(), ordered: new Ledger() };
      for (let round = 0; round < 8; round++) {
        proxy.pointAt(members[round % 2].port);
        for (const [tag, ledger] of Object.entries(ledgers)) {
          await Promise.all(nodes.map(async (node) => ledger.add(await node.nextMany(tag, 5000))));
        }
      }
      t.same([ledgers.plain.duplicates(), ledgers.ordered.duplicates()], [[], []]);
      t.same(
        nodes.flatMap(({ store }) => store.telemetry.log.lines.filter(({ event }) => event === 'rewind')),
        [],
      );
    },
  );
}
