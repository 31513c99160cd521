import type { Answer } from '../backend/link.js';
import type { Table } from '../catalog/table.js';
import { atomically, type Call, type LegacyPlan, withOneClock } from '../execute/call.js';
import type { Draw } from '../execute/row-ids.js';
import type { Ref } from '../plan/analysis.js';
import type { Write } from '../plan/command.js';
import { explained, type Explanation } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import type { Expr, Insert, Span } from '../sql/ast.js';
import { checkRowsStay, keyAssignments, planIdCheck } from './check-assignments.js';
import { checkSpellings, spellingsMayClash } from './check-spellings.js';
import { insertResult } from './insert-result.js';
import { aliasOf, mayDropRows } from './insert-syntax.js';
import { LateWrite } from './late-write.js';
import { byShard, type NewRow } from './new-row.js';
import { NewRows } from './new-rows.js';
import { numberOnFirstCopy } from './number-on-first-copy.js';
import { usesClock } from './one-clock.js';
import { sendWrites } from './send-writes.js';
import { StoredIds } from './stored-ids.js';

const exampleIds: Draw = async (count) => Array.from({ length: count }, (_, index) => BigInt(index + 1));

/** INSERT or REPLACE of values: gives the rows their IDs, and sends each to its shard, or to every copy. */
export class InsertRows implements LegacyPlan {
  readonly #prepared: Prepared<Insert>;
  readonly #root: Insert;
  readonly #ref: Ref;
  readonly #table: Table;
  readonly #newRows: NewRows;
  readonly #newKeys: Expr[];
  readonly #clock: boolean;
  /** Whether a row may meet one that is there, and go on. */
  readonly #meetsRows: boolean;
  readonly #storedIds: StoredIds | undefined;
  /** For each shard used so far, the statement up to its rows. */
  readonly #heads: string[] = [];

  constructor(prepared: Prepared<Insert>) {
    this.#prepared = prepared;
    const root = (this.#root = prepared.statement.root);
    this.#ref = prepared.analysis.refs[0]!;
    const table = (this.#table = this.#ref.table);
    const { id } = (this.#newRows = new NewRows(root, table));
    planIdCheck(prepared.analysis, this.#ref, root.onDuplicate);
    this.#newKeys = keyAssignments(
      prepared.analysis,
      this.#ref,
      root.onDuplicate,
      aliasOf(root, table, table.shardKey),
    );
    this.#clock = usesClock(root, [table]);
    this.#meetsRows = root.replace || mayDropRows(root);
    this.#storedIds = id && this.#meetsRows ? new StoredIds(root, table, id) : undefined;
  }

  run(call: Call): Promise<Answer> {
    return this.#newRows.keyUsesClock
      ? withOneClock(call, call.shards.sources.first.name, (inner) => this.#insert(inner))
      : this.#insert(call);
  }

  async explain(call: Call): Promise<Explanation> {
    const rows = await this.#newRows.build(call, exampleIds);
    await this.#checkRowsStay(call, rows);
    const writes = this.#writes(call, rows);
    const plan = this.#table.kind === 'broadcast' ? 'every copy' : writes.length > 1 ? 'each shard' : 'single shard';
    return explained(rows.some(({ generated }) => generated) ? `${plan}, with example IDs` : plan, writes);
  }

  async #insert(call: Call): Promise<Answer> {
    const table = this.#table;
    const rows = await this.#newRows.build(call, (count) => call.execution.ids.draw(table, count));
    if (this.#newKeys.length > 0) await this.#checkRowsStay(call, rows);
    if (rows.some(({ numberAt }) => numberAt !== undefined)) {
      const number = (inner: Call): Promise<Answer> => this.#numberOnFirstCopy(inner, rows);
      return this.#clock ? withOneClock(call, table.nodes[0]!.source, number) : atomically(call, number);
    }
    const checksAfter = (this.#storedIds && mayDropRows(this.#root)) || spellingsMayClash(table);
    return checksAfter ? atomically(call, (inner) => this.#send(inner, rows)) : this.#send(call, rows);
  }

  async #send(call: Call, rows: readonly NewRow[]): Promise<Answer> {
    const root = this.#root;
    const table = this.#table;
    const parallel = table.kind === 'split' && !this.#meetsRows && rows.every(({ generated }) => generated);
    const fresh = this.#storedIds ? await this.#storedIds.before(call, rows) : rows;
    const answers = await sendWrites(call, this.#writes(call, rows), { clock: this.#clock, parallel });
    if (spellingsMayClash(table)) {
      const keys = rows.map((row) => ({ shard: row.shard, sql: this.#newRows.keySql(call, row) }));
      await checkSpellings(call, root, table, keys);
    }
    const stored = this.#storedIds ? await this.#storedIds.after(call, fresh) : fresh;
    return insertResult(call, root, answers, { rows, stored });
  }

  async #numberOnFirstCopy(call: Call, unnumbered: readonly NewRow[]): Promise<Answer> {
    // Another attempt must start from rows that have no numbers.
    const rows = unnumbered.map((row) => ({ ...row, workedOut: row.workedOut?.slice() }));
    const answers = await numberOnFirstCopy(call, this.#root, rows, (group) => this.#writes(call, group));
    return insertResult(call, this.#root, answers, { rows, stored: rows });
  }

  #checkRowsStay(call: Call, rows: readonly NewRow[]): Promise<void> {
    const shards = rows.map(({ shard }) => shard);
    return checkRowsStay(call, this.#ref, this.#newKeys, shards);
  }

  #writes(call: Call, rows: readonly NewRow[]): Write[] {
    const table = this.#table;
    const groups = table.kind === 'broadcast' ? table.nodes.map((_, copy) => [copy, rows] as const) : byShard(rows);
    return groups.map(([shard, group]) => new LateWrite(table, shard, () => this.#sql(call, shard, group)));
  }

  #sql(call: Call, shard: number, rows: readonly NewRow[]): string {
    const { start, rowsEnd, end, table: named } = this.#root;
    const text = (span: Span): string =>
      call.text(span, this.#prepared.rewriter.edits(call.bound, new Map([[this.#ref, this.#table.nodes[shard]!]])));
    const head = (this.#heads[shard] ??= `${text({ start, end: named.end })} ${this.#newRows.columnsSql} VALUES `);
    const tail = end > rowsEnd ? text({ start: rowsEnd, end }) : '';
    return head + this.#newRows.valuesSql(call, rows) + this.#newRows.aliasSql + tail;
  }
}
