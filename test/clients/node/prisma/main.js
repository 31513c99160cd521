import { readFileSync } from 'node:fs';
import { PrismaMariaDb } from '@prisma/adapter-mariadb';
import client from '@prisma/client';
import { finish, login, NAMES, show, showFailure } from '../support.js';

const prisma = new client.PrismaClient({ adapter: new PrismaMariaDb(login) });
const prismaError = ({ code, meta }) => [code, meta?.driverAdapterError?.cause];

const migration = readFileSync(new URL('migration.sql', import.meta.url), 'utf8');
for (const statement of migration.split(/;\n/).filter(Boolean)) await prisma.$executeRawUnsafe(statement);

// These stand in for `prisma db pull`, which needs the same engine.
const { database } = login;
show(
  'columns',
  await prisma.$queryRaw`
  SELECT table_name t, column_name c, column_type type, column_default fallback, is_nullable nullable, extra extra
  FROM information_schema.columns WHERE table_schema = ${database} ORDER BY BINARY table_name, ordinal_position`,
);
show(
  'indexes',
  await prisma.$queryRaw`
  SELECT table_name t, index_name i, column_name c, non_unique repeats, seq_in_index place, index_type type
  FROM information_schema.statistics WHERE table_schema = ${database} ORDER BY BINARY table_name, BINARY index_name, place`,
);
show(
  'foreign keys',
  await prisma.$queryRaw`
  SELECT k.constraint_name name, k.table_name t, k.column_name c, k.referenced_table_name parent, r.delete_rule rule
  FROM information_schema.key_column_usage k
  JOIN information_schema.referential_constraints r ON BINARY k.constraint_name = BINARY r.constraint_name
  WHERE BINARY k.table_schema = ${database} AND BINARY r.constraint_schema = ${database} ORDER BY BINARY k.constraint_name`,
);

for (const [i, name] of NAMES.entries()) {
  const label = ['new', 'loyal'][i % 2];
  const data = {
    name,
    email: `${name}@example.com`,
    settings: { rank: i },
    born: new Date(Date.UTC(1990 + i, 1, 1, 2, 3, 4, 567)),
    profile: { create: { photo: Uint8Array.of(0, 255, i) } },
    orders: { createMany: { data: [1, 2].map((n) => ({ number: `${name}-${n}`, total: i * 10 + n })) } },
    tags: { create: { tag: { connectOrCreate: { where: { label }, create: { label } } } } },
  };
  show('user', await prisma.user.create({ data }));
}

const include = { profile: true, orders: { orderBy: { id: 'asc' } }, tags: { include: { tag: true } }, _count: true };
show('page', await prisma.user.findMany({ include, orderBy: { name: 'desc' }, cursor: { id: 5 }, skip: 1, take: 3 }));
const where = { orders: { some: { total: { gt: 20 } } }, tags: { none: { tag: { label: 'new' } } } };
show('filtered', await prisma.user.findMany({ where, orderBy: [{ orders: { _count: 'desc' } }, { id: 'asc' }] }));
show('json', await prisma.user.count({ where: { settings: { path: '$.rank', gt: 2 }, email: { contains: 'e' } } }));
show(
  'grouped',
  await prisma.order.groupBy({ by: 'userId', _avg: { total: true }, _count: true, orderBy: { userId: 'asc' } }),
);

for (const name of ['bob', 'gus']) {
  const email = `${name}@example.com`;
  show('upsert', await prisma.user.upsert({ where: { email }, create: { email, name }, update: { name: 'Robert' } }));
}
const data = [
  { userId: 3, number: 'ann-1', total: 1 },
  { userId: 3, number: 'cy-3', total: 1 },
];
show('skipped', await prisma.order.createMany({ data, skipDuplicates: true }));
await showFailure(
  'same email',
  () => prisma.user.create({ data: { email: 'CY@example.com', name: 'x' } }),
  prismaError,
);
await showFailure(
  'no such user',
  () => prisma.order.create({ data: { userId: 999, number: 'X', total: 1 } }),
  prismaError,
);

const add = (db, id, increment) => db.user.update({ where: { id }, data: { balance: { increment } } });
await prisma.$transaction([add(prisma, 1, -10), add(prisma, 2, 10)], { isolationLevel: 'Serializable' });
const failing = async (tx) => {
  await add(tx, 3, -10);
  await add(tx, 4, 10);
  await tx.tag.create({ data: { label: 'new' } });
};
await showFailure('rolled back', () => prisma.$transaction(failing, { timeout: 60_000 }), prismaError);
show(
  'updated',
  await prisma.order.updateMany({ where: { user: { name: { startsWith: 'd' } } }, data: { status: 'paid' } }),
);
show('given away', await prisma.order.update({ where: { number: 'ann-2' }, data: { user: { connect: { id: 6 } } } }));
show('deleted', await prisma.user.delete({ where: { email: 'émile@example.com' } }));
show(
  'users',
  await prisma.user.findMany({
    include: { orders: { omit: { id: true }, orderBy: { number: 'asc' } } },
    orderBy: { email: 'asc' },
  }),
);

await prisma.$disconnect();
await finish();
