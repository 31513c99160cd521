import { EntitySchema, LockMode, MikroORM, serialize } from '@mikro-orm/mysql';
import { db, finish, login, NAMES, show, showFailure } from './support.js';

const id = { type: 'number', primary: true };
const entities = (release) => [
  new EntitySchema({
    name: 'User',
    tableName: 'users',
    properties: {
      id,
      email: { type: 'string', unique: true },
      name: { type: 'string' },
      balance: { type: 'number', default: 100 },
      orders: { kind: '1:m', entity: 'Order', mappedBy: 'user', orphanRemoval: true, orderBy: { number: 'asc' } },
      tags: {
        kind: 'm:n',
        entity: 'Tag',
        pivotTable: 'user_tags',
        joinColumn: 'user_id',
        inverseJoinColumn: 'tag_id',
        orderBy: { label: 'asc' },
      },
    },
  }),
  new EntitySchema({
    name: 'Order',
    tableName: 'orders',
    properties: {
      id,
      user: { kind: 'm:1', entity: 'User', deleteRule: 'cascade' },
      number: { type: 'string', unique: true },
      total: { type: 'decimal', precision: 10, scale: 2 },
      ...(release > 1 && { status: { enum: true, items: ['new', 'paid'], default: 'new', index: true } }),
    },
  }),
  new EntitySchema({ name: 'Tag', tableName: 'tags', properties: { id, label: { type: 'string', unique: true } } }),
];
const open = (release) =>
  MikroORM.init({
    ...(db ? { driverOptions: { connection: db.connectionOptions } } : login),
    dbName: 'shop',
    entities: entities(release),
    allowGlobalContext: true,
  });

const first = await open(1);
await first.schema.refreshDatabase();
const tags = ['new', 'loyal'].map((label) => first.em.create('Tag', { label }));
const people = NAMES.map((name, i) => {
  const orders = [1, 2].map((n) => ({ number: `${name}-${n}`, total: `${i * 10 + n}` }));
  return first.em.create('User', { name, email: `${name}@example.com`, orders, tags: tags.slice(i % 3) });
});
await first.em.flush();
show(
  'saved',
  people.map(({ id }) => id),
);
await first.close();

const orm = await open(2);
show('pending', await orm.schema.getUpdateSchemaSQL());
await orm.schema.updateSchema();
show('pending', await orm.schema.getUpdateSchemaSQL());

const populate = ['orders', 'tags'];
for (const strategy of ['joined', 'select-in']) {
  const [users, count] = await orm.em
    .fork()
    .findAndCount(
      'User',
      { orders: { total: { $gt: 10 } } },
      { populate, strategy, orderBy: { name: 'desc' }, limit: 3, offset: 1 },
    );
  show(strategy, [serialize(users, { populate }), count]);
}

show('upsert', (await orm.em.fork().upsert('User', { email: 'bob@example.com', name: 'Robert' })).id);
await orm.em.fork().upsertMany('User', [
  { email: 'cy@example.com', name: 'Cyril' },
  { email: 'gus@example.com', name: 'gus' },
]);
await showFailure('same email', () => orm.em.fork().insert('User', { email: 'ANN@example.com', name: 'x' }));

const pay = async (em, from, to) => {
  const [payer, payee] = await em.find('User', [from, to], {
    orderBy: { id: 'asc' },
    lockMode: LockMode.PESSIMISTIC_WRITE,
  });
  payer.balance -= 10;
  payee.balance += 10;
  await em.flush();
};
await orm.em.fork().transactional((em) => pay(em, 1, 2));
await showFailure('rolled back', () =>
  orm.em.fork().transactional((em) => pay(em, 3, 4).then(() => em.insert('Tag', { label: 'new' }))),
);

// One flush writes these as UPDATE ... CASE, which here changes unique keys and shard keys.
const users = await orm.em.find('User', [1, 2, 3], { populate, orderBy: { id: 'asc' } });
for (const user of users) user.email = user.email.replace('.com', '.org');
for (const order of [...users[0].orders]) order.user = orm.em.getReference('User', 6);
users[1].tags.removeAll();
orm.em.remove(users[2]);
await orm.em.flush();
show(
  'users',
  serialize(await orm.em.fork().findAll('User', { populate, orderBy: { email: 'asc' } }), {
    populate,
    exclude: ['id'],
  }),
);

await orm.schema.clearDatabase();
show('left', await orm.em.count('Order'));
await orm.schema.dropSchema();
await orm.close();
await finish();
