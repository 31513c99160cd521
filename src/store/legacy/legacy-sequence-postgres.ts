import { MAX_ID } from '../../limits.js';
import type { Row } from '../dialects/dialect.js';
import type { LegacyColumn, SequenceCatalog } from './legacy-sequence.js';

const INTEGER_MAX: Record<string, bigint> = { smallint: 2n ** 15n - 1n, integer: 2n ** 31n - 1n, bigint: MAX_ID };

// A sequence fills a column that owns it (serial, identity) or whose default calls it.
const COLUMNS_SQL = `WITH fills AS (
    SELECT objid AS seq, refobjid AS rel, refobjsubid AS num FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
    UNION SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
      WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass)
  SELECT attrelid::regclass AS table_name, quote_ident(attname) AS column_name, seq::regclass AS sequence_name,
    CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END AS type
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN (fills JOIN pg_sequence ON seqrelid = seq) ON rel = attrelid AND num = attnum
  WHERE attnum > 0 AND NOT attisdropped`;

export const postgresCatalog: SequenceCatalog = {
  async sequence(sql, name) {
    const [settings] = await sql.rows(
      `SELECT seqrelid::regclass AS name, seqincrement, seqmax, seqcycle::int AS cycles FROM pg_sequence
        WHERE seqrelid = to_regclass(?)`,
      [name],
    );
    if (!settings) return undefined;
    // last_value is the end of the last cache that any session took. A client may use the whole increment after it.
    const [state] = await sql.rows(`SELECT last_value, is_called::int AS called FROM ${settings.name}`);
    const increment = BigInt(settings.seqincrement!);
    return {
      name: String(settings.name),
      next: BigInt(state!.last_value!) + increment * BigInt(state!.called!),
      max: BigInt(settings.seqmax!),
      increment,
      cycles: Number(settings.cycles) !== 0,
    };
  },

  async column(sql, table, column) {
    const which = column === undefined ? "(seq IS NOT NULL OR attname = 'id')" : 'attname = (parse_ident(?))[1]';
    const rows = await sql.rows(
      `${COLUMNS_SQL} AND attrelid = to_regclass(?) AND ${which} ORDER BY seq IS NULL, attname <> 'id', attnum`,
      column === undefined ? [table] : [table, column],
    );
    return rows.map(toColumn)[0];
  },

  async columnsOf(sql, sequence) {
    const rows = await sql.rows(`${COLUMNS_SQL} AND seq = to_regclass(?) ORDER BY attrelid, attnum`, [sequence]);
    // A default such as 'INV-' || nextval(...) makes text, which bounds nothing.
    return rows.map(toColumn).filter(({ max }) => max !== undefined);
  },
};

function toColumn(row: Row): LegacyColumn {
  const [numeric, precision = 19, scale = 0] = /^numeric(?:\((\d+),(-?\d+)\))?$/.exec(String(row.type)) ?? [];
  return {
    table: String(row.table_name),
    column: String(row.column_name),
    max: numeric ? 10n ** BigInt(Math.max(0, Number(precision) - Number(scale))) - 1n : INTEGER_MAX[String(row.type)],
    sequence: row.sequence_name?.toString(),
  };
}
