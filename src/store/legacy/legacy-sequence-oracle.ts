import type { Row } from '../dialects/dialect.js';
import { unadoptable } from './legacy-counter.js';
import type { LegacyColumn, SequenceCatalog } from './legacy-sequence.js';

const OWNER_SQL = "COALESCE(?, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))";

const COLUMNS_SQL = `SELECT c.owner, c.table_name, c.column_name, c.data_type, c.data_precision, c.data_scale, i.sequence_name
  FROM all_tab_columns c LEFT JOIN all_tab_identity_cols i
    ON i.owner = c.owner AND i.table_name = c.table_name AND i.column_name = c.column_name
  WHERE c.owner = ${OWNER_SQL}`;

export const oracleCatalog: SequenceCatalog = {
  async sequence(sql, name) {
    const [row] = await sql.rows(
      `SELECT * FROM all_sequences WHERE sequence_owner = ${OWNER_SQL} AND sequence_name = ?`,
      parseName(name),
    );
    if (!row) return undefined;
    if (row.scale_flag === 'Y' || row.session_flag === 'Y') {
      throw unadoptable(`${name} is a scalable or session sequence, so its value doesn't bound the IDs it gave out`);
    }
    return {
      name: `${row.sequence_owner}.${row.sequence_name}`,
      // This is where the sequence would go on if every instance lost its cache.
      next: BigInt(row.last_number!),
      max: BigInt(row.max_value!),
      increment: BigInt(row.increment_by!),
      cycles: row.cycle_flag === 'Y',
    };
  },

  async column(sql, table, column) {
    const rows = await sql.rows(`${COLUMNS_SQL} AND c.table_name = ?`, parseName(table));
    const named = (name: string): Row | undefined => rows.find((row) => row.column_name === parseName(name)[1]);
    const row = column === undefined ? (rows.find(({ sequence_name }) => sequence_name) ?? named('id')) : named(column);
    return row && toColumn(row);
  },

  async columnsOf(sql, sequence) {
    return (await sql.rows(`${COLUMNS_SQL} AND i.sequence_name = ?`, parseName(sequence))).map(toColumn);
  },
};

/** The owner, if given, and the name. Each is folded to upper case unless it is quoted. */
function parseName(text: string): [string | null, string] {
  const match = /^(?:("[^"]+"|[^".]+)\.)?("[^"]+"|[^".]+)$/.exec(text);
  if (!match) throw unadoptable(`${text} is not a name, or an owner and a name`);
  const fold = (part: string): string => (part.startsWith('"') ? part.slice(1, -1) : part.toUpperCase());
  return [match[1] ? fold(match[1]) : null, fold(match[2]!)];
}

function toColumn(row: Row): LegacyColumn {
  const digits = Math.max(0, Number(row.data_precision ?? 38) - Number(row.data_scale ?? 0));
  return {
    table: `"${row.owner}"."${row.table_name}"`,
    column: `"${row.column_name}"`,
    max: row.data_type === 'NUMBER' ? 10n ** BigInt(digits) - 1n : undefined,
    sequence: row.sequence_name ? `"${row.owner}"."${row.sequence_name}"` : undefined,
  };
}
