import { numbers } from '../../test/support/numbers.ts';

const shards = 8;
const rowsAtOnce = 100_000;

/** A number below `count` that follows from a row's number. CRC32 alone would leave the columns related. */
const draw = (salt, count, of = 'seq') => `(CRC32(CONCAT(CRC32(${of}) % 999983, '${salt}', ${of})) % ${count})`;

/** A shop of 5 million rows times `scale`. Each table has its shard key, and SQL for each column from its row's number. */
export function shopOf(scale) {
  const [customers, orders, items, products, reviews, shipments] = [2e5, 12e5, 3e6, 2e4, 3e5, 28e4].map((rows) =>
    Math.ceil(rows * scale),
  );
  const buyer = (order) => draw('buyer', Math.ceil(customers * 0.95), order);
  const placed = (order) => `'2022-01-01' + INTERVAL FLOOR(${order} * ${(3 * 365 * 86400) / orders}) SECOND`;
  const itemsOrder = '(seq * 2 DIV 5)';
  const shipped = `FLOOR(seq * ${orders / shipments})`;
  return {
    countries: {
      rows: 40,
      keys: 'PRIMARY KEY (id)',
      columns: {
        'id INT': 'seq',
        'name VARCHAR(20)': "CONCAT('country ', seq)",
        'region VARCHAR(10)': "ELT(1 + seq % 4, 'north', 'east', 'south', 'west')",
      },
    },
    customers: {
      rows: customers,
      shardKey: 'id',
      keys: 'PRIMARY KEY (id)',
      columns: {
        'id INT': 'seq',
        'name VARCHAR(40)': "CONCAT('customer ', seq)",
        'country_id INT': draw('country', 40),
        'segment VARCHAR(10)': `ELT(1 + ${draw('segment', 4)}, 'home', 'office', 'school', 'trade')`,
      },
    },
    orders: {
      rows: orders,
      shardKey: 'customer_id',
      keys: 'PRIMARY KEY (id), KEY (customer_id), KEY (placed)',
      columns: {
        'id INT': 'seq',
        'customer_id INT': buyer('seq'),
        'seller_id INT': draw('seller', Math.ceil(customers / 100)),
        'status VARCHAR(10)': `ELT(1 + ${draw('status', 5)}, 'new', 'paid', 'sent', 'done', 'void')`,
        'total DECIMAL(10,2)': `${draw('total', 100000)} / 100`,
        'placed DATETIME': placed('seq'),
      },
    },
    items: {
      rows: items,
      shardKey: 'customer_id',
      keys: 'PRIMARY KEY (id), KEY (order_id), KEY (product_id)',
      columns: {
        'id INT': 'seq',
        'customer_id INT': buyer(itemsOrder),
        'order_id INT': itemsOrder,
        'product_id INT': draw('product', Math.ceil(products * 0.98)),
        'quantity INT': `1 + ${draw('quantity', 9)}`,
        'price DECIMAL(10,2)': `${draw('price', 20000)} / 100`,
      },
    },
    products: {
      rows: products,
      shardKey: 'id',
      keys: 'PRIMARY KEY (id)',
      columns: {
        'id INT': 'seq',
        'name VARCHAR(40)': "CONCAT('product ', seq)",
        'category VARCHAR(20)': `CONCAT('category ', ${draw('category', 25)})`,
        'brand INT': draw('brand', 100),
        'cost DECIMAL(10,2)': `${draw('cost', 10000)} / 100`,
      },
    },
    reviews: {
      rows: reviews,
      shardKey: 'product_id',
      keys: 'PRIMARY KEY (id), KEY (product_id), KEY (customer_id)',
      columns: {
        'id INT': 'seq',
        'product_id INT': draw('reviewed', products),
        'customer_id INT': draw('reviewer', customers),
        'stars INT': `1 + ${draw('stars', 5)}`,
      },
    },
    shipments: {
      rows: shipments,
      shardKey: 'id',
      keys: 'PRIMARY KEY (id), KEY (order_id)',
      columns: {
        'id INT': 'seq',
        'order_id INT': shipped,
        'carrier VARCHAR(10)': `ELT(1 + ${draw('carrier', 3)}, 'air', 'rail', 'road')`,
        'arrived DATETIME': `${placed(shipped)} + INTERVAL ${draw('delay', 240)} HOUR`,
      },
    },
  };
}

/** The shard file's `tables`. */
export function rulesOf(shop) {
  const ruleOf = ({ shardKey }) =>
    shardKey ? { shardKey, shards, acceptUnique: shardKey === 'id' ? [] : ['PRIMARY'] } : { broadcast: true };
  return Object.fromEntries(Object.entries(shop).map(([name, table]) => [name, ruleOf(table)]));
}

/**
 * Has a server make its own rows. `run` sends it SQL. `place` is 0 or 1 for one of the two sources, which hold every other
 * shard, and undefined for unsplit tables.
 */
export async function fillShop(shop, run, place = undefined) {
  await run(`CREATE TABLE counter (PRIMARY KEY (seq)) SELECT seq FROM ${numbers(0, rowsAtOnce - 1)}`);
  for (const [name, { rows, shardKey, keys, columns }] of Object.entries(shop)) {
    const definitions = Object.keys(columns).map((column) => `${column} NOT NULL`);
    const [primary, ...others] = keys.split(', ');
    const isSplit = shardKey && place !== undefined;
    const own = isSplit ? Array.from({ length: shards / 2 }, (_, at) => 2 * at + place) : [undefined];
    const tableOf = (shard) => (isSplit ? `${name}_${shard}` : name);
    const onEach = (sqlOf) => own.map((shard) => sqlOf(tableOf(shard), shard)).join(';');
    const list = Object.entries(columns).map(([column, sql]) => `${sql} AS ${column.split(' ')[0]}`);
    const keySql = Object.entries(columns).find(([column]) => column.startsWith(`${shardKey} `))?.[1];
    await run(onEach((table) => `CREATE TABLE ${table} (${definitions}, ${primary})`));
    for (let first = 0; first < rows; first += rowsAtOnce) {
      const numbered = `(SELECT seq + ${first} AS seq FROM counter WHERE seq < ${rows - first}) AS numbered`;
      const filter = (shard) => (isSplit ? `WHERE ${keySql} % ${shards} = ${shard}` : '');
      await run(onEach((table, shard) => `INSERT INTO ${table} SELECT ${list} FROM ${numbered} ${filter(shard)}`));
    }
    await run(onEach((table) => `ALTER TABLE ${table} ${others.map((key) => `ADD ${key}`)}; ANALYZE TABLE ${table}`));
  }
}
