import createKnex from 'knex';
import { db, finish, login, NAMES, show, showFailure } from './support.js';

const migrations = {
  '1_tables': {
    up: ({ schema }) =>
      schema
        .createTable('users', (table) => {
          table.increments();
          table.string('email').notNullable().unique();
          table.string('name', 80).notNullable();
          table.decimal('balance', 10, 2).notNullable().defaultTo(100);
          table.json('settings');
          table.timestamps(true, true);
        })
        .createTable('tags', (table) => {
          table.increments();
          table.string('label', 40).notNullable().unique();
        })
        .createTable('orders', (table) => {
          table.bigIncrements();
          table.integer('user_id').unsigned().notNullable().references('users.id').onDelete('CASCADE');
          table.string('number', 20).notNullable().unique();
          table.decimal('total', 10, 2).notNullable();
          table.text('remark');
        })
        .createTable('user_tags', (table) => {
          table.integer('user_id').unsigned().references('users.id').onDelete('CASCADE');
          table.integer('tag_id').unsigned().references('tags.id');
          table.primary(['user_id', 'tag_id']);
        }),
    down: ({ schema }) => schema.dropTable('user_tags').dropTable('orders').dropTable('tags').dropTable('users'),
  },
  '2_status': {
    up: ({ schema }) =>
      schema
        .alterTable('orders', (table) => {
          table.enum('status', ['new', 'paid']).notNullable().defaultTo('new').index();
          table.renameColumn('remark', 'note');
          // Knex drops the foreign keys that it finds on a column, and makes them again.
          table.renameColumn('id', 'order_id');
        })
        .alterTable('tags', (table) => table.renameColumn('id', 'tag_id'))
        .alterTable('users', (table) => table.string('name', 120).notNullable().alter()),
    down: ({ schema }) => schema.alterTable('orders', (table) => table.dropColumn('status')),
  },
};
const migrationSource = {
  getMigrations: async () => Object.keys(migrations),
  getMigrationName: (name) => name,
  getMigration: async (name) => migrations[name],
};
const knex = createKnex({
  client: 'mysql2',
  connection: db?.connectionOptions ?? login,
  migrations: { migrationSource },
});

show('first migration', await knex.migrate.up());
for (const name of NAMES)
  show('user', await knex('users').insert({ name, email: `${name}@example.com`, settings: '{"a": 1}' }));
show('tags', await knex('tags').insert([{ label: 'new' }, { label: 'loyal' }]));
const orders = Array.from({ length: 15 }, (_, i) => ({ user_id: (i % 5) + 1, number: `N${i}`, total: i * 2.5 }));
show('orders', await knex.batchInsert('orders', orders, 10));
await knex('user_tags').insert([1, 2, 3, 4].map((id) => ({ user_id: id, tag_id: (id % 2) + 1 })));
show('second migration', await knex.migrate.latest());
show('version', await knex.migrate.currentVersion());

show('has', [
  await knex.schema.hasTable('orders'),
  await knex.schema.hasTable('orders_0'),
  await knex.schema.hasColumn('orders', 'note'),
]);
for (const table of ['users', 'orders', 'user_tags'])
  show(table, Object.entries(await knex(table).columnInfo()).sort());

const spent = knex('users').leftJoin('orders', 'orders.user_id', 'users.id').groupBy('users.id').select('name');
show('spent', await spent.sum({ spent: 'total' }).count({ orders: 'order_id' }).orderBy('name'));
const tagged = knex('users').join('user_tags', 'user_id', 'users.id').join('tags', 'tags.tag_id', 'user_tags.tag_id');
show('tagged', await tagged.select('users.name', 'tags.label').options({ nestTables: true }).orderBy('users.id'));
show('page', await knex('orders').orderBy('total', 'desc').limit(3).offset(2));
show('no orders', await knex('users').whereNotExists(knex('orders').whereRaw('user_id = users.id')).pluck('name'));
show('json', await knex('users').whereJsonPath('settings', '$.a', '=', 1).count({ users: '*' }));
show('streamed', await knex('orders').select('number').orderBy('order_id').stream().toArray());

await knex('users')
  .insert([
    { email: 'bob@example.com', name: 'Robert' },
    { email: 'gus@example.com', name: 'gus' },
  ])
  .onConflict('email')
  .merge(['name']);
await knex('orders').insert({ user_id: 2, number: 'N0', total: 1 }).onConflict('number').ignore();
await showFailure(
  'same email',
  () => knex('users').insert({ email: 'CY@example.com', name: 'x' }),
  (error) => error.sqlMessage,
);
await showFailure(
  'no such user',
  () => knex('orders').insert({ user_id: 999, number: 'X', total: 1 }),
  (error) => error.sqlMessage,
);

const pay = async (tx, from, to) => {
  await tx('users').whereIn('id', [from, to]).forUpdate();
  await tx('users').where({ id: from }).decrement('balance', 10);
  await tx('users').where({ id: to }).increment('balance', 10);
};
await knex.transaction(
  async (tx) => {
    await pay(tx, 1, 2);
    await showFailure('savepoint', () =>
      tx.transaction((inner) => pay(inner, 3, 4).then(() => Promise.reject(new Error()))),
    );
  },
  { isolationLevel: 'read committed' },
);
await showFailure('rolled back', () =>
  knex.transaction((tx) => pay(tx, 5, 6).then(() => tx('users').insert({ id: 1, email: 'z', name: 'z' }))),
);
show('updated', await knex('orders').where('total', '>', 20).update({ status: 'paid' }));
show('given away', await knex('orders').where({ number: 'N0' }).update({ user_id: 6 }));
show('deleted', await knex('users').where({ email: 'cy@example.com' }).delete());
show('users', await knex('users').select('email', 'name', 'balance', 'settings').orderBy('email'));
show('orders', await knex('orders').orderBy('order_id'));

show('rollback', await knex.migrate.rollback(undefined, true));
show('has', await knex.schema.hasTable('users'));
await knex.destroy();
await finish();
