import { seeded } from '../../conformance/random.ts';
import { openRig } from '../../conformance/rig.ts';

const { pick, below, times, chance } = seeded('shop');
const day = () => `202${below(3)}-0${1 + below(9)}-1${below(10)}`;
const table = (columns, count, row) => ({
  columns: columns.split(' '),
  rows: times(count, count, (at) => row(at + 1)),
});
const orders = table('id user_id shop_id status note total placed', 240, (id) => [
  id,
  1 + below(24),
  chance(10) ? null : 1 + below(6),
  pick(['new', 'paid', 'sent']),
  pick(['gift', 'Gift', 'gift ', 'rush order', 'élan', 'zoo', null]),
  below(9000) / 100,
  day(),
]);

export const fixture = {
  ddl: [
    `CREATE TABLE orders (id INT PRIMARY KEY, user_id INT NOT NULL, shop_id INT, status ENUM('new', 'paid', 'sent') NOT NULL,
      note VARCHAR(30), total DECIMAL(8,2) NOT NULL, placed DATE NOT NULL, secret INT INVISIBLE DEFAULT 7,
      doubled DECIMAL(9,2) AS (total * 2), KEY by_user (user_id, placed), FULLTEXT (note))`,
    'CREATE TABLE items (item_id INT PRIMARY KEY, order_id INT NOT NULL, user_id INT NOT NULL, part INT NOT NULL, qty INT NOT NULL, price DECIMAL(8,2) NOT NULL)',
    'CREATE TABLE users (user_id INT PRIMARY KEY, name VARCHAR(20) NOT NULL, boss INT, land CHAR(2) NOT NULL, prefs JSON)',
    'CREATE TABLE shops (shop_id INT PRIMARY KEY, title VARCHAR(20) NOT NULL, land CHAR(2) NOT NULL)',
    'CREATE TABLE lands (land CHAR(2) PRIMARY KEY, region VARCHAR(10) NOT NULL)',
    'CREATE TABLE parts (part INT PRIMARY KEY, brand VARCHAR(10) NOT NULL, FULLTEXT (brand))',
  ],
  tables: {
    orders,
    items: table('item_id order_id user_id part qty price', 400, (id) => [
      id,
      ...pick(orders.rows).slice(0, 2),
      1 + below(9),
      1 + below(5),
      below(999) / 100,
    ]),
    users: table('user_id name boss land prefs', 30, (id) => [
      id,
      `user ${id}`,
      id > 1 ? id >> 1 : null,
      pick(['de', 'fr', 'jp']),
      `{"tags": [${id % 3}, 9]}`,
    ]),
    shops: table('shop_id title land', 7, (id) => [id, `shop ${id}`, pick(['de', 'jp'])]),
    lands: {
      columns: ['land', 'region'],
      rows: [
        ['de', 'Europe'],
        ['fr', 'Europe'],
        ['jp', 'Asia'],
      ],
    },
    parts: table('part brand', 9, (id) => [id, pick(['acme', 'zenith'])]),
  },
};

const byUser = { shardKey: 'user_id', shards: 4, acceptUnique: ['PRIMARY'] };
const rules = {
  orders: byUser,
  items: byUser,
  users: { shardKey: 'user_id', shards: 4 },
  shops: { shardKey: 'shop_id', shards: 3 },
  lands: { broadcast: true },
};

/** A small shop behind a router and on unsplit tables. */
export async function openShop(t, servers, options = {}) {
  const rig = await openRig(servers, fixture, rules, options);
  t.teardown(rig.close);
  return rig;
}
