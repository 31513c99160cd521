import { SegmintError } from '../../errors.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import { callerMaySetId } from '../catalog/check-table.js';
import type { Table } from '../catalog/table.js';
import type { Call } from '../execute/call.js';
import type { Insert } from '../sql/ast.js';
import type { IdColumn } from './id-column.js';
import { mayDropRows } from './insert-syntax.js';
import { byShard, type NewRow } from './new-row.js';

/** Finds which rows of an INSERT were stored. Only a read can tell: MySQL counts an unchanged duplicate as a new row. */
export class StoredIds {
  readonly #root: Insert;
  readonly #table: Table;
  readonly #column: IdColumn;

  constructor(root: Insert, table: Table, column: IdColumn) {
    this.#root = root;
    this.#table = table;
    this.#column = column;
  }

  /**
   * Before the INSERT: the rows that may be stored, leaving out those whose supplied IDs are there already. A caller
   * may also have supplied an ID that the tag has only now reached, and its row must not be overwritten.
   */
  async before(call: Call, rows: readonly NewRow[]): Promise<readonly NewRow[]> {
    const numbered = rows.filter(({ id }) => id !== undefined);
    if (!callerMaySetId(this.#table)) return numbered;
    const there = await this.#idsThere(call, this.#root.replace ? rows.filter((row) => row.generated) : numbered);
    const taken = rows.find(({ id, generated }) => generated && there.has(id!));
    if (!taken) return numbered.filter(({ id }) => !there.has(id!));
    const { name, id } = this.#table;
    throw new SegmintError(
      'SEGMINT_CONFLICT',
      `The new ID ${taken.id} is already in ${name}. Advance the tag ${id!.tag} above the IDs that callers supply.`,
    );
  }

  /** After it: those of them that are there now. Of rows that share an ID, only one is. */
  async after(call: Call, rows: readonly NewRow[]): Promise<readonly NewRow[]> {
    if (!mayDropRows(this.#root)) return rows;
    const there = await this.#idsThere(call, rows);
    const keep = (all: readonly NewRow[]): NewRow[] => all.filter(({ id }) => there.delete(id!));
    return this.#root.replace ? keep(rows.toReversed()).reverse() : keep(rows);
  }

  async #idsThere(call: Call, rows: readonly NewRow[]): Promise<Set<string | undefined>> {
    const found = new Set<string | undefined>();
    const column = quoteName(this.#table.id!.column);
    for (const [shard, group] of byShard(rows)) {
      const node = this.#table.nodes[shard]!;
      const list = group.map(({ id }) => quoteValue(id!)).join(',');
      const sql = `SELECT ${column} FROM ${quoteName(node.table)} WHERE ${column} IN (${list})`;
      const [ids] = await call.read<string[][]>({ source: node.source, nodes: [node], sql }, asText);
      for (const [id] of ids) found.add(this.#column.read(id));
    }
    return found;
  }
}
