import type { Session } from '../dialects/dialect.js';
import { type LegacyCounter, type LegacyNames, unadoptable } from './legacy-counter.js';

export interface LegacySequence extends LegacyCounter {
  readonly increment: bigint;
  readonly cycles: boolean;
}

export interface LegacyColumn {
  /** Both are quoted for use in SQL. */
  readonly table: string;
  readonly column: string;
  /** Undefined if its type is not a number. */
  readonly max: bigint | undefined;
  /** The sequence that fills it, if the database knows. */
  readonly sequence: string | undefined;
}

/** How one database describes its sequences and columns. Names are written as in its SQL. */
export interface SequenceCatalog {
  sequence(sql: Session, name: string): Promise<LegacySequence | undefined>;
  /** With no `column`: the one that a sequence fills, or else `id`. */
  column(sql: Session, table: string, column?: string): Promise<LegacyColumn | undefined>;
  /** The columns that the database knows a sequence to fill. */
  columnsOf(sql: Session, sequence: string): Promise<LegacyColumn[]>;
}

/** Reads a PostgreSQL or Oracle sequence, and the columns that it fills, where IDs given by hand may be higher. */
export async function readSequence(
  sql: Session,
  catalog: SequenceCatalog,
  names: LegacyNames,
): Promise<LegacyCounter[]> {
  const named = names.table === undefined ? undefined : await catalog.column(sql, names.table, names.column);
  if (names.table !== undefined && !named) {
    throw unadoptable(
      `There is no table ${names.table} with a column ${names.column ?? '"id". Name one with --column'}`,
    );
  }
  const name = names.sequence ?? named?.sequence;
  if (name === undefined) throw unadoptable('Name the sequence that gives out these IDs with --sequence');
  const sequence = await catalog.sequence(sql, name);
  if (!sequence) throw unadoptable(`There is no sequence ${name} that this user can see`);
  if (sequence.increment < 0n || sequence.cycles) {
    throw unadoptable(
      `${name} ${sequence.cycles ? 'cycles' : 'counts down'}, so its value doesn't bound the IDs it gave out`,
    );
  }

  const counters = new Map<string, LegacyCounter>([[sequence.name, sequence]]);
  for (const { table, column, max } of [...(named ? [named] : []), ...(await catalog.columnsOf(sql, name))]) {
    const name = `${table}.${column}`;
    if (max === undefined) throw unadoptable(`${name} is not a number`);
    const [top] = await sql.rows(`SELECT CAST(MAX(${column}) AS DECIMAL(38)) AS id FROM ${table}`);
    counters.set(name, { name, next: BigInt(top!.id ?? 0) + 1n, max });
  }
  return [...counters.values()];
}
