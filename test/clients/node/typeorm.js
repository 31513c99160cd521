import { DataSource, EntitySchema, In, Like, MoreThan, TableColumn, TableIndex } from 'typeorm';
import { db, finish, login, NAMES, show, showFailure } from './support.js';

const id = { type: Number, primary: true, generated: true };
const money = { type: 'decimal', precision: 10, scale: 2 };
const ofUser = { target: 'User', joinColumn: { name: 'user_id' }, nullable: false, onDelete: 'CASCADE' };

/** The second release adds a column, an index and a unique key. */
const entities = (release) => [
  new EntitySchema({
    name: 'User',
    tableName: 'users',
    columns: {
      id,
      email: { type: String, unique: true },
      name: { type: String, length: 80, unique: release > 1 },
      balance: { ...money, default: '100.00' },
      settings: { type: 'simple-json', nullable: true },
      version: { type: Number, version: true },
      created: { type: Date, createDate: true, select: false },
      deleted: { type: Date, deleteDate: true, nullable: true, select: false },
    },
    relations: {
      profile: { type: 'one-to-one', target: 'Profile', inverseSide: 'user', cascade: true },
      orders: { type: 'one-to-many', target: 'Order', inverseSide: 'user', cascade: true },
      tags: {
        type: 'many-to-many',
        target: 'Tag',
        joinTable: { name: 'user_tags', joinColumn: { name: 'user_id' }, inverseJoinColumn: { name: 'tag_id' } },
      },
    },
  }),
  new EntitySchema({
    name: 'Profile',
    tableName: 'profiles',
    columns: { id, bio: { type: 'text' } },
    relations: { user: { ...ofUser, type: 'one-to-one', inverseSide: 'profile' } },
  }),
  new EntitySchema({
    name: 'Order',
    tableName: 'orders',
    columns: {
      id,
      number: { type: String, length: 20, unique: true },
      total: money,
      ...(release > 1 && { status: { type: 'enum', enum: ['new', 'paid'], default: 'new' } }),
    },
    indices: release > 1 ? [{ columns: ['status', 'total'] }] : [],
    relations: { user: { ...ofUser, type: 'many-to-one', inverseSide: 'orders' } },
  }),
  new EntitySchema({ name: 'Tag', tableName: 'tags', columns: { id, label: { type: String, unique: true } } }),
];

class AddCoupon1700000000000 {
  async up(runner) {
    await runner.addColumn(
      'orders',
      new TableColumn({ name: 'coupon', type: 'varchar', length: '9', isNullable: true }),
    );
    await runner.createIndex('orders', new TableIndex({ columnNames: ['coupon'], isUnique: true }));
    await runner.renameColumn('orders', 'coupon', 'voucher');
  }
  down = (runner) => runner.dropColumn('orders', 'voucher');
}

const open = (release) =>
  new DataSource({
    type: 'mysql',
    ...(db ? { driver: db.driver, database: 'shop' } : { ...login, username: login.user }),
    entities: entities(release),
    migrations: [AddCoupon1700000000000],
  }).initialize();
const pendingSql = async (source) =>
  (await source.driver.createSchemaBuilder().log()).upQueries.map(({ query }) => query);

const first = await open(1);
await first.synchronize();
show('pending', await pendingSql(first));
const tags = await first.manager.save('Tag', [{ label: 'new' }, { label: 'loyal' }]);
const people = NAMES.map((name, i) => ({
  name,
  email: `${name}@example.com`,
  settings: { i },
  profile: { bio: `About ${name}` },
  tags: tags.slice(i % 3),
  orders: [1, 2].map((n) => ({ number: `${name}-${n}`, total: i * 10 + n })),
}));
show(
  'saved',
  (await first.manager.save('User', people)).map(({ id, version, orders }) => [
    id,
    version,
    orders.map(({ id }) => id),
  ]),
);
await first.destroy();

const source = await open(2);
show('pending', await pendingSql(source));
await source.synchronize();
show(
  'migrated',
  (await source.runMigrations()).map(({ name }) => name),
);
const runner = source.createQueryRunner();
const byName = (a, b) => a.name.localeCompare(b.name);
for (const { name, columns, indices, foreignKeys } of (await runner.getTables(['users', 'orders', 'user_tags'])).sort(
  byName,
)) {
  show(name, [columns.sort(byName), indices.sort(byName), foreignKeys.sort(byName)]);
}
await runner.release();
await source.undoLastMigration();
show('pending', await pendingSql(source));

const [users, orders] = ['User', 'Order'].map((name) => source.getRepository(name));
const relations = { profile: true, orders: true, tags: true };
const order = { name: 'ASC', orders: { id: 'ASC' }, tags: { id: 'ASC' } };
show('joined', await users.find({ relations, order }));
show('page', await users.findAndCount({ relations: { profile: true }, order: { name: 'DESC' }, skip: 1, take: 3 }));
show(
  'by relation',
  await orders.find({ where: { total: MoreThan(20), user: { email: Like('%e%@%') } }, order: { id: 'ASC' } }),
);
const spent = orders
  .createQueryBuilder('o')
  .innerJoin('o.user', 'u')
  .select('u.name', 'name')
  .addSelect('AVG(o.total)', 'mean');
show('spent', await spent.groupBy('u.name').orderBy('mean', 'DESC').getRawMany());

const inserted = await orders.insert([1, 2, 3].map((id) => ({ user: { id }, number: `bulk-${id}`, total: 5 })));
show('inserted', inserted.identifiers);
await users.upsert(
  [
    { email: 'bob@example.com', name: 'Robert' },
    { email: 'gus@example.com', name: 'gus' },
  ],
  ['email'],
);
await orders.upsert({ number: 'ann-1', total: 77, user: { id: 2 } }, ['number']);
await showFailure(
  'same email',
  () => users.insert({ email: 'ANN@example.com', name: 'x' }),
  (error) => error.message,
);

const pay = async (manager, from, to) => {
  await manager.find('User', { where: { id: In([from, to]) }, lock: { mode: 'pessimistic_write' } });
  await manager.decrement('User', { id: from }, 'balance', 10);
  await manager.increment('User', { id: to }, 'balance', 10);
};
await source.transaction('SERIALIZABLE', async (manager) => {
  await pay(manager, 1, 2);
  await showFailure('savepoint', () =>
    manager.transaction((inner) => pay(inner, 3, 4).then(() => Promise.reject(new Error()))),
  );
});
await showFailure('rolled back', () =>
  source.transaction((manager) => pay(manager, 5, 6).then(() => manager.insert('Tag', { label: 'new' }))),
);

const dee = await users.findOne({ where: { email: 'dee@example.com' }, relations });
await users.save({ ...dee, email: 'dee@example.org', tags: [tags[1]] });
show('updated', (await orders.update({ total: MoreThan(30) }, { status: 'paid' })).affected);
show('soft deleted', (await users.softDelete({ name: 'flo' })).affected);
show('deleted', (await users.delete({ name: 'cy' })).affected);
show(
  'users',
  (await users.find({ relations, order })).map((user) => ({ ...user, id: undefined })),
);

await source.dropDatabase();
show('left', await source.query('SHOW TABLES'));
await source.destroy();
await finish();
