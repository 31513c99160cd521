import { randomBytes } from 'node:crypto';
import type { SegmintError } from '../../errors.js';
import { readDefinition } from '../../mysql/definition.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import type { ReshardConnection, ReshardSource } from '../../mysql/reshard-connection.js';
import { listTables } from '../../mysql/schema.js';
import { type ShardIo, signpostSql } from '../../router/shard-io.js';
import { stallSeconds } from '../job/gate.js';
import { conflict } from '../job/state.js';

/** What routers keep on the first source alone. */
const ownTables = ['segmint_layouts', 'segmint_views', 'segmint_id_marks', 'segmint_id_holders', 'segmint_reshards'];

/** Makes another source the first, while routers run. docs/resharding-design.md gives the reasoning. */
export async function handOver(io: ShardIo, name: string): Promise<void> {
  await io.readTables();
  const [from, to] = [io.first, io.source(name)];
  if (from.name !== name) {
    const [left] = await findLeftBehind(io, name);
    if (left) throw left;
    await io.storeViews();
    await copyRecords(from, to);
    await io.readTables();
  }
  for (const source of [...io.file.sources.keys()].map((each) => io.source(each))) {
    if ((await listTables(source)).has('segmint_source'))
      await source.control(`UPDATE segmint_source SET first_source = ${quoteValue(name)}`);
  }
}

/** What callers would lose if another source were the first. `moving` are tables that will have a record by then. */
export async function findLeftBehind(
  io: ShardIo,
  name: string,
  moving: readonly string[] = [],
): Promise<SegmintError[]> {
  const { first } = io;
  const code = `SELECT CONCAT(LOWER(routine_type), ' ', routine_name) AS name FROM information_schema.routines
    WHERE routine_schema = DATABASE()
    UNION ALL SELECT CONCAT('event ', event_name) FROM information_schema.events WHERE event_schema = DATABASE()`;
  const namesOn = async (source: ReshardSource, sql: string): Promise<string[]> =>
    (await source.control<{ name: string }[]>(sql)).map((row) => row.name);
  const tables = await namesOn(
    first,
    `SELECT table_name AS name FROM information_schema.tables
      WHERE table_schema = DATABASE() AND table_type <> 'VIEW' AND LEFT(table_name, 8) <> 'segmint_'`,
  );
  const shards = [...io.knownTables().values()]
    .flatMap(({ nodes, reshard }) => [...nodes, ...(reshard?.from ?? []), ...(reshard?.to.nodes ?? [])])
    .flatMap(({ source, table }) => (source === first.name ? table : []));
  const there = await namesOn(io.source(name), code);
  return [
    ...tables
      .filter((table) => !shards.includes(table) && !moving.includes(table))
      .map(
        (table) =>
          `The unlisted table ${table} would be left on source ${first.name}; list it with its nodes, or drop it`,
      ),
    ...(await namesOn(first, code))
      .filter((each) => !there.includes(each))
      .map(
        (each) => `The ${each} would be left on source ${first.name}; drop it, and create it again after the cleanup`,
      ),
  ].map(conflict);
}

/** The old source's commit decides. Until then the new one's signpost sends routers back. */
async function copyRecords(from: ReshardSource, to: ReshardSource): Promise<void> {
  for (const table of await present(from))
    await to.control(`CREATE TABLE IF NOT EXISTS ${table} ${await readDefinition(from, table)}`);
  const token = randomBytes(8).toString('hex');
  const connections: ReshardConnection[] = [];
  try {
    for (const source of [from, to]) connections.push(await source.connectForReshard());
    const [old, next] = connections as [ReshardConnection, ReshardConnection];
    // From here on, a router that has written to one of the tables waits to learn whether that counts.
    await old.begin(stallSeconds, signpostSql({ first: to.name, token }));
    const hasJournal = (await listTables(from)).has('segmint_ddl');
    if (hasJournal && (await old.query('SELECT 1 FROM segmint_ddl LIMIT 1 FOR UPDATE')).length > 0)
      throw conflict('DDL is under way. Run the command again when it has ended');
    await next.begin(stallSeconds);
    for (const table of await present(to)) await next.query(`DELETE FROM ${table}`);
    for (const table of await present(from)) {
      const rows = await old.query<(Buffer | null)[][]>(`SELECT * FROM ${quoteName(table)} FOR UPDATE`, 'bytes');
      const values = rows.map((row) => `(${row.map((field) => quoteValue(field?.toString() ?? null)).join()})`);
      if (values.length > 0) await next.query(`INSERT INTO ${table} VALUES ${values.join()}`);
    }
    // Routers then build each table again, and so stop asking the old source about it.
    await next.query(
      `UPDATE segmint_layouts SET version = version + 1; ${signpostSql({ first: from.name, token, awaits: true })}`,
    );
    await next.commit();
    await old.query("DELETE FROM segmint_layouts WHERE name <> ''");
    await old.commit();
  } finally {
    await Promise.all(connections.map((connection) => connection.abandon()));
  }
}

async function present(source: ReshardSource): Promise<string[]> {
  const tables = await listTables(source);
  return ownTables.filter((table) => tables.has(table));
}
