import type { Call } from '../execute/call.js';
import type { Ref } from '../plan/analysis.js';
import type { Write } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Change } from '../sql/ast.js';
import type { Edit } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';
import { KeyedTable } from './keyed-table.js';
import { mayDivide, selectCells, selectList, type Widen } from './literals.js';
import { lockingEdits } from './locking-reads.js';

/** Runs any UPDATE or DELETE in two steps: a locking SELECT finds its rows, and each shard changes its own by key. */
export class ByKeys {
  readonly #root: Change;
  readonly #locks: Edit[];
  readonly #tables: KeyedTable[];

  constructor(prepared: Prepared<Change>, written: readonly Ref[]) {
    const root = (this.#root = prepared.statement.root);
    if (findAll(root.returning, 'query').length > 0) refuse('a subquery in RETURNING across shards');
    if (root.limit && root.from.kind === 'join') refuse('LIMIT in a write that joins tables across shards');
    this.#locks = lockingEdits(root);
    this.#tables = written.map((ref) => new KeyedTable(prepared, ref, written));
  }

  selectSql(call: Call, widen?: Widen): string {
    const { with: ctes, fromSpan, where, whereEnd, orderBy, limit } = this.#root;
    const items = this.#tables.flatMap((table) => table.selectItems(call, this.#locks));
    const clauses = [
      ctes && call.text(ctes, this.#locks),
      `SELECT ${selectList(items, widen)} FROM ${call.text(fromSpan, this.#locks)}`,
      where && `WHERE ${call.text(where, this.#locks)}`,
      call.text({ start: whereEnd, end: (limit ?? orderBy.at(-1))?.end ?? whereEnd }, this.#locks).trimStart(),
      'FOR UPDATE',
    ];
    return clauses.filter(Boolean).join(' ');
  }

  /** Locks the rows, and gives the writes that change them. */
  async writes(call: Call): Promise<Write[]> {
    const quotients = this.#tables.some((table) => table.selectItems(call, []).some(mayDivide));
    const keys = this.#tables.every(({ selectsValues }) => !selectsValues);
    const { rows } = await selectCells(call, (widen) => this.selectSql(call, widen), { quotients, keys });
    let writes: Write[] = [];
    for (const table of this.#tables) {
      writes = writes.concat(
        await table.writes(
          call,
          rows.map((row) => row.splice(0, table.width)),
        ),
      );
    }
    return writes;
  }

  /** When no row is found, this still checks the statement. */
  writeOfNoRow(call: Call): Write {
    return this.#tables[0]!.writeOfNoRow(call);
  }
}
