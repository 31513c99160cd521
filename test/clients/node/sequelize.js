import { DataTypes, Op, Sequelize, Transaction } from 'sequelize';
import { db, finish, login, NAMES, show, showFailure } from './support.js';

const sequelize = new Sequelize({
  dialect: 'mysql',
  ...(db ? { dialectModule: db.driver, database: 'shop' } : { ...login, username: login.user }),
  timezone: '+02:00',
  logging: false,
  define: { underscored: true, defaultScope: { attributes: { exclude: ['createdAt', 'updatedAt'] } } },
});
const required = (type, more) => ({ type, allowNull: false, ...more });
const User = sequelize.define('user', {
  email: required(DataTypes.STRING, { unique: true }),
  name: required(DataTypes.STRING(80)),
  balance: required(DataTypes.DECIMAL(10, 2), { defaultValue: 100 }),
  born: DataTypes.DATE,
  active: required(DataTypes.BOOLEAN, { defaultValue: true }),
});
const Profile = sequelize.define('profile', { bio: DataTypes.TEXT, photo: DataTypes.BLOB });
const Order = sequelize.define('order', {
  number: required(DataTypes.STRING(20), { unique: true }),
  total: required(DataTypes.DECIMAL(10, 2)),
  status: required(DataTypes.ENUM('new', 'paid'), { defaultValue: 'new' }),
});
const Tag = sequelize.define('tag', { label: required(DataTypes.STRING(40), { unique: true }) });
const owned = { foreignKey: { allowNull: false }, onDelete: 'CASCADE' };
User.hasOne(Profile, owned);
User.hasMany(Order, owned);
Order.belongsTo(User, owned);
User.belongsToMany(Tag, { through: 'user_tags', timestamps: false });
Tag.belongsToMany(User, { through: 'user_tags', timestamps: false });

await sequelize.sync({ force: true });
const tags = await Tag.bulkCreate([{ label: 'new' }, { label: 'loyal' }]);
for (const [i, name] of NAMES.entries()) {
  const profile = { bio: `About ${name}`, photo: Buffer.from([0, 255, i, 39]) };
  const born = new Date(Date.UTC(1990 + i, 1, 1));
  const user = await User.create({ name, email: `${name}@example.com`, born, profile }, { include: [Profile] });
  await user.setTags(tags.slice(i % 3));
  show('user', user.id);
}
const orders = Array.from({ length: 15 }, (_, i) => ({ userId: (i % 5) + 1, number: `N${i}`, total: i * 2.5 }));
show(
  'orders',
  (await Order.bulkCreate(orders)).map(({ id }) => id),
);

const schema = sequelize.getQueryInterface();
await schema.addColumn('orders', 'coupon', DataTypes.STRING(9));
await schema.addIndex('orders', ['status', 'total']);
await schema.addConstraint('orders', { type: 'unique', fields: ['coupon'] });
await schema.renameColumn('orders', 'coupon', 'voucher');
await schema.changeColumn('users', 'name', required(DataTypes.STRING(120)));
const describe = async () => {
  show('tables', await schema.showAllTables());
  for (const table of ['users', 'orders', 'user_tags']) {
    show('columns', await schema.describeTable(table));
    show(
      'indexes',
      (await schema.showIndex(table)).map(({ name, unique, fields }) => [name, unique, fields]),
    );
    show('references', (await schema.getForeignKeyReferencesForTable(table)).map((key) => JSON.stringify(key)).sort());
  }
};
await describe();
await sequelize.sync({ alter: true });
await describe();

const include = [Profile, Order, Tag];
const order = [
  ['name', 'ASC'],
  [Order, 'id', 'ASC'],
  [Tag, 'id', 'ASC'],
];
show('page', await User.findAndCountAll({ include, order, distinct: true, limit: 3, offset: 1 }));
const big = { model: Order, where: { total: { [Op.gt]: 28 } } };
show('required', await User.findAll({ include: big, order: ['id', [Order, 'id']], limit: 2 }));
show(
  'separate',
  await User.findAll({
    include: { model: Order, separate: true, limit: 1, order: [['total', 'DESC']] },
    order: ['id'],
  }),
);
show('counts', [await Order.sum('total'), await tags[1].countUsers(), await User.max('born')]);

show(
  'upsert',
  (await User.upsert({ email: 'bob@example.com', name: 'Robert' })).map((part) => part.id ?? part),
);
show('upsert', (await User.upsert({ email: 'gus@example.com', name: 'gus' }))[1]);
await Order.bulkCreate(
  [
    { userId: 1, number: 'N0', total: 9 },
    { userId: 6, number: 'N99', total: 1 },
  ],
  { updateOnDuplicate: ['total'] },
);
for (const name of ['ann', 'hal'])
  show('created', (await User.findOrCreate({ where: { email: `${name}@example.com` }, defaults: { name } }))[1]);
await showFailure(
  'same email',
  () => User.create({ email: 'CY@example.com', name: 'x' }),
  (error) => [error.name, error.fields],
);
await showFailure(
  'no such user',
  () => Order.create({ userId: 999, number: 'X', total: 1 }),
  (error) => [error.name, error.table, error.index, error.fields],
);

const pay = async (transaction, from, to) => {
  const [payer, payee] = await User.findAll({ where: { id: [from, to] }, order: ['id'], lock: true, transaction });
  await payer.decrement({ balance: 10 }, { transaction });
  await payee.increment({ balance: 10 }, { transaction });
};
await sequelize.transaction({ isolationLevel: Transaction.ISOLATION_LEVELS.READ_COMMITTED }, async (transaction) => {
  await pay(transaction, 1, 2);
  await showFailure('savepoint', () =>
    sequelize.transaction({ transaction }, (inner) => pay(inner, 3, 4).then(() => Promise.reject(new Error()))),
  );
});
await showFailure('rolled back', () =>
  sequelize.transaction((transaction) =>
    pay(transaction, 5, 6).then(() => Tag.create({ label: 'new' }, { transaction })),
  ),
);
show('updated', await Order.update({ status: 'paid' }, { where: { total: { [Op.gt]: 20 } } }));
await (await Order.findOne({ where: { number: 'N1' } })).setUser(3);
show('deleted', await User.destroy({ where: { name: 'dee' } }));
show('users', await User.findAll({ attributes: ['email', 'name', 'balance'], order: ['email'] }));
show('orders', await Order.findAll({ attributes: ['number', 'userId', 'total', 'status'], order: ['number'] }));

await schema.dropAllTables();
show('tables', await schema.showAllTables());
await sequelize.close();
await finish();
