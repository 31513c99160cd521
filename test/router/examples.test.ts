import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { drizzle } from 'drizzle-orm/mysql2';
import { migrate } from 'drizzle-orm/mysql2/migrator';
import { Kysely, Migrator, MysqlDialect } from 'kysely';
import t from 'tap';
import { nodeArguments, root, run, scratchFolder } from '../support/processes.ts';
import { openRouter, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const folder = scratchFolder();
symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));

/** Runs an example against the source, so that no build is needed. */
async function output(name) {
  const text = readFileSync(join(root, 'examples', `${name}.ts`), 'utf8');
  const path = join(folder, `${name}.mts`);
  writeFileSync(
    path,
    text.replace(/'segmint(\/router)?'/g, (_, part = '') => JSON.stringify(join(root, `src${part}/index.ts`))),
  );
  const urls = [await server.createDatabase(), await server.createDatabase()];
  const { stdout } = await run(process.execPath, [...nodeArguments(path), ...urls]);
  return stdout.trim().split('\n');
}

t.test('Drizzle runs on the router', async (t) => {
  t.same(await output('drizzle'), [
    '[{"id":3,"userId":9,"status":"new"},{"id":1,"userId":7,"status":"paid"}]',
    '[{"orders":2}]',
    'paid',
    'new',
  ]);
});

t.test('Kysely runs on the router', async (t) => {
  t.same(await output('kysely'), [
    '[{"id":"3","user_id":9,"status":"new"},{"id":"1","user_id":7,"status":"paid"}]',
    'paid',
    'new',
  ]);
});

const tables = { o: { shardKey: 'user_id', shards: 4, id: { column: 'id', tag: 'o' } } };

t.test("Kysely's migrations run once, though two processes start together", async (t) => {
  const { db, open } = await openRouter(t, [server, server], tables);
  const migrations = {
    '1-create': {
      up: (kysely) =>
        kysely.schema
          .createTable('o')
          .addColumn('id', 'bigint', (column) => column.primaryKey())
          .addColumn('user_id', 'integer')
          .execute(),
    },
    '2-fill': {
      up: (kysely) => kysely.insertInto('o').values({ user_id: 1 }).execute(),
      down: (kysely) => kysely.deleteFrom('o').execute(),
    },
  };
  const migrators = [db, await open()].map(
    ({ pool }) =>
      new Migrator({
        db: new Kysely({ dialect: new MysqlDialect({ pool }) }),
        provider: { getMigrations: async () => migrations },
      }),
  );
  const outcomes = await Promise.all(migrators.map((migrator) => migrator.migrateToLatest()));
  t.same(outcomes.map(({ error, results }) => error ?? results.length).sort(), [0, 2]);
  t.same((await db.query('SELECT user_id FROM o'))[0], [{ user_id: 1 }]);
  t.match(await migrators[0].migrateDown(), { results: [{ status: 'Success' }] });
});

t.test("Drizzle's migrations run once", async (t) => {
  const { db } = await openRouter(t, [server, server], tables);
  const migrationsFolder = scratchFolder();
  mkdirSync(join(migrationsFolder, 'meta'));
  const entries = [{ idx: 0, when: 1, tag: 'first', breakpoints: true }];
  writeFileSync(join(migrationsFolder, 'meta/_journal.json'), JSON.stringify({ entries }));
  const statements = [
    'CREATE TABLE `o` (`id` bigint AUTO_INCREMENT NOT NULL, `user_id` int, CONSTRAINT `o_id` PRIMARY KEY(`id`));',
    'CREATE INDEX `by_user` ON `o` (`user_id`);',
    'INSERT INTO `o` (`user_id`) VALUES (1), (2);',
  ];
  writeFileSync(join(migrationsFolder, 'first.sql'), statements.join('--> statement-breakpoint\n'));
  await migrate(drizzle(db), { migrationsFolder });
  await migrate(drizzle(db), { migrationsFolder });
  t.same((await db.query('SELECT user_id FROM o ORDER BY id'))[0], [{ user_id: 1 }, { user_id: 2 }]);
});
