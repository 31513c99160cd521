import { checkShardFile } from '../../../src/router/catalog/check-shard-file.ts';
import { buildTable, Layout, unlistedTable } from '../../../src/router/catalog/layout.ts';

const rules = {
  orders: { shardKey: 'user_id', shards: 4, id: { column: 'id', tag: 'order' } },
  items: { shardKey: 'user_id', shards: 4 },
  products: { shardKey: 'id', shards: 2 },
  countries: { broadcast: true },
};

/** Each table's columns, then its indexes. The first index is the primary key. `settings` is not in the shard file. */
const definitions = {
  orders: [
    'id bigint, user_id int, status varchar(10), total decimal(10,2), country char(2), placed datetime',
    'id; user_id placed',
  ],
  items: ['user_id int, order_id bigint, product_id int, quantity int', 'user_id order_id product_id'],
  products: ['id int, name varchar(40), price decimal(10,2)', 'id'],
  countries: ['code char(2), name varchar(40)', 'code'],
  settings: ['name varchar(40), value int', 'name'],
};

function schemaOf(name) {
  if (!definitions[name]) return undefined;
  const [columnList, indexList] = definitions[name];
  const columns = columnList.split(', ').map((text) => {
    const [name, columnType] = text.split(' ');
    const collation = columnType.includes('char') ? 'utf8mb4_0900_ai_ci' : null;
    return { name, columnType, dataType: columnType.split('(')[0], collation, nullable: false, default: null };
  });
  const indexes = indexList.split('; ').map((text, at) => ({
    name: at === 0 ? 'PRIMARY' : `index_${at}`,
    unique: at === 0,
    parts: text.split(' ').map((column) => ({ column, prefix: false })),
  }));
  const primaryKey = indexes[0].parts.map(({ column }) => columns.find(({ name }) => name === column));
  return { columns, indexes, primaryKey, foreignKeys: [], engine: 'InnoDB' };
}

/** It has no way to run SQL, so planning that asked a server anything would fail. */
export const firstSource = {
  name: 'a',
  database: 'shop',
  flavor: { product: 'mysql', version: 90700, roundsQuotients: true },
};

const sources = { a: 'mysql://a/shop', b: 'mysql://b/shop' };
const file = checkShardFile({ sources, tables: rules }, (path, problem) => {
  throw new Error(`${path} ${problem}`);
});

export const layout = new Layout(
  [...file.tables.values()].map((rule) => buildTable({ ...rule, version: 1 }, schemaOf(rule.name), firstSource)),
  firstSource,
);

export const tableNamed = (name) => layout.tables.get(name) ?? unlistedTable(name, schemaOf(name), firstSource.name);
