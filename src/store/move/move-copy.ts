import type { Database } from '../core/database.js';
import type { Row, Session } from '../dialects/dialect.js';

const WRITES_AT_ONCE = 8;

interface Table {
  readonly name: string;
  readonly key: string;
  /**
   * For a table of counters: the column that never falls. A row that the store had here before it left stays if it
   * is higher, or if the source lacks it. Its stamp is void, so such a tag skips forward.
   */
  readonly rising?: string;
}

const TABLES = {
  tags: { name: 'segmint_tags', key: 'tag', rising: 'mark_id' },
  workers: { name: 'segmint_workers', key: 'worker', rising: 'ceiling_ms' },
  usage: { name: 'segmint_usage', key: 'tag', rising: 'reached_id' },
  numberings: { name: 'segmint_numberings', key: 'tag' },
  secrets: { name: 'segmint_secrets', key: 'store_id' },
  tokens: { name: 'segmint_tokens', key: 'token_id' },
  // Nodes left on the old store still hold blocks, so an advance must go on waiting for them.
  nodes: { name: 'segmint_nodes', key: 'node_id' },
  witnesses: { name: 'segmint_witnesses', key: 'node_id' },
} satisfies Record<string, Table>;

export type Contents = Record<keyof typeof TABLES, readonly Row[]>;
type Write = (sql: Session) => Promise<unknown>;

/**
 * The writes that the database still needs to hold `contents`. Each holds only while `moved_to` is `gate`, so a run
 * that wakes after another has finished changes nothing.
 */
export async function missingWrites(database: Database, gate: string, contents: Contents): Promise<Write[]> {
  const writes: Write[][] = [];
  for (const [part, table] of Object.entries(TABLES)) {
    const stored = await database.run((sql) => sql.rows(`SELECT * FROM ${table.name}`));
    writes.push(planWrites(database, gate, table, contents[part as keyof Contents], stored));
  }
  return writes.flat();
}

export async function copyRows(
  database: Database,
  gate: string,
  contents: Contents,
  onProgress: (copied: number, total: number) => void,
): Promise<void> {
  const writes = await missingWrites(database, gate, contents);
  for (let done = 0; done < writes.length; done += WRITES_AT_ONCE) {
    await Promise.all(writes.slice(done, done + WRITES_AT_ONCE).map((write) => database.run(write)));
    onProgress(Math.min(done + WRITES_AT_ONCE, writes.length), writes.length);
  }
}

function planWrites(database: Database, gate: string, table: Table, rows: readonly Row[], stored: Row[]): Write[] {
  const { name, key, rising } = table;
  const gateSql = 'FROM segmint_store WHERE moved_to = ?';
  const leftOver = new Map(stored.map((row) => [String(row[key]), row]));

  const upserts = rows.flatMap((row): Write[] => {
    const held = leftOver.get(String(row[key]));
    leftOver.delete(String(row[key]));
    if (held && mayStay(table, held, row)) return [];
    const [columns, values] = [Object.keys(row), Object.values(row)];
    const insert = `INSERT INTO ${name} (${columns.join(', ')}) SELECT ${columns.map(() => '?').join(', ')} ${gateSql}`;
    if (!held) return [(sql) => database.create(sql, insert, [...values, gate])];
    const update = `UPDATE ${name} SET ${columns.map((column) => `${column} = ?`).join(', ')}
      WHERE ${key} = ? AND ${rising} <= ? AND EXISTS (SELECT 1 ${gateSql})`;
    return [(sql) => sql.change(update, [...values, row[key]!, BigInt(row[rising!]!), gate])];
  });
  if (rising) return upserts;
  const remove = `DELETE FROM ${name} WHERE ${key} = ? AND EXISTS (SELECT 1 ${gateSql})`;
  return [...upserts, ...[...leftOver.keys()].map((id) => (sql: Session) => sql.change(remove, [id, gate]))];
}

/** A token, a numbering and a secret never change, and a node's row is rewritten at its next beat. */
function mayStay({ rising }: Table, held: Row, row: Row): boolean {
  if (!rising || BigInt(held[rising]!) > BigInt(row[rising]!)) return true;
  // Drivers differ in the type that they give a number.
  return Object.keys(row).every((column) => String(held[column]) === String(row[column]));
}
