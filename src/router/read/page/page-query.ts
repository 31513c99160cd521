import type mysql from 'mysql2';
import { quoteValue } from '../../../mysql/quote.js';
import { Call } from '../../execute/call.js';
import { endOfName } from '../../plan/item-name.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import type { Query } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { parse, type Statement } from '../../sql/parse.js';
import type { Edit } from '../../sql/splice.js';
import { planAcross } from '../plan-across.js';
import { formOf } from '../run/exact-value.js';
import { hiddenPrefix, withHiddenColumns } from '../run/row-shape.js';
import type { Block } from '../split/block.js';
import { findKeyList, type KeyList } from '../split/key-list.js';
import { columnSql } from '../split/relation.js';
import type { SortValue } from './cursor.js';
import { indexHint } from './index-hint.js';
import { afterSql, SortKey, upToSql } from './sort-key.js';

export interface Found {
  /** Arrays that start with the statement's own columns. */
  readonly rows: unknown[][];
  readonly fields: mysql.FieldPacket[];
  /** For each row. */
  readonly values: SortValue[][];
}

/** A statement in a total order, read from any place in it. */
export class PageQuery {
  readonly keys: readonly SortKey[];
  readonly #call: Call;
  readonly #block: Block;
  readonly #keyList: KeyList | undefined;

  constructor(call: Call, block: Block) {
    this.#call = call;
    this.#block = block;
    this.keys = SortKey.listOf(call, block);
    this.#keyList = findKeyList(block, block.sortTerms(block.query!.orderBy)!);
  }

  async read(count: number, after: readonly SortValue[] | undefined): Promise<Found> {
    const seek = after ? [afterSql(this.keys, after)] : [];
    const many = this.#keyList && this.#keyList.condition.operands.length - 1 > count && !this.#block.query!.lock;
    const hint = after && indexHint(this.#block);
    if (hint) {
      try {
        return await this.#run(count, seek, { edit: hint });
      } catch (error) {
        // Shards that the router did not create may each have their own name for the index.
        if ((error as { code?: string }).code !== 'ER_KEY_DOES_NOT_EXITS') throw error;
      }
    }
    return (many && (await this.#readByHeads(count, seek))) || this.#run(count, seek);
  }

  /**
   * Of many keys, only the `count` whose first rows come soonest can be on the page, and only up to the last of those
   * rows. Undefined if some of them went away in between.
   */
  async #readByHeads(count: number, seek: string[]): Promise<Found | undefined> {
    const { condition, subject } = this.#keyList!;
    const column = columnSql(subject);
    const heads = await this.#run(count, seek, { only: `${column} AS ${hiddenPrefix}head`, rowsPerKey: 1 });
    if (heads.rows.length === 0) return undefined;
    const form = subject.column.dataType === 'uuid' ? 'text' : formOf(subject.column);
    const listed = heads.rows.map(([bytes]) =>
      form === 'number' ? String(bytes) : quoteValue(form === 'bytes' ? (bytes as Buffer) : String(bytes)),
    );
    const narrowed = { start: condition.start, end: condition.end, text: `${column} IN (${listed.join(', ')})` };
    const bound = heads.rows.length === count ? [upToSql(this.keys, heads.values.at(-1)!)] : [];
    const found = await this.#run(count, [...seek, ...bound], { edit: narrowed });
    return found.rows.length >= heads.rows.length ? found : undefined;
  }

  async #run(
    count: number,
    conditions: string[],
    { only, rowsPerKey, edit }: { only?: string; rowsPerKey?: number; edit?: Edit } = {},
  ): Promise<Found> {
    const { keys } = this;
    const outer = this.#call;
    // Each page's SQL is new, so it stays out of the cache of statements.
    const statement = parse(this.#sql(count, conditions, only, edit)) as Statement<Query>;
    const call = new Call(outer.execution, Bound.of(statement), withHiddenColumns(outer, true));
    const { prepared, legacy: plan } = (await outer.execution.plan(Bound.of(statement))) as ReadPlan;
    // A list of keys is read key by key, even on one shard.
    const byKey = this.#keyList && (conditions.length > 0 || this.#keyList.condition.operands.length > 2);
    const chosen = byKey ? await planAcross(call, prepared, await call.route(prepared), rowsPerKey) : plan;
    const [rows, all] = (await chosen.run(call)) as [unknown[][], mysql.FieldPacket[]];
    const width = all.length - keys.length;
    const values = rows.map((row) =>
      keys.map((key, at) => key.valueOf(row[width + at] as Buffer | null, all[width + at]!)),
    );
    return { rows, fields: all.slice(0, width), values };
  }

  #sql(count: number, conditions: string[], only: string | undefined, edit: Edit | undefined): string {
    const { select, query } = this.#block;
    const { where, items } = select;
    const insert = (at: number, text: string): Edit => ({ start: at, end: at, text });
    const end = endOfName(this.#call.statement as Statement<Query>, items.at(-1)!);
    const edits = [insert(end, this.keys.map((key, at) => `, ${key.selected} AS ${hiddenPrefix}${at} `).join(''))];
    if (only) edits.push({ start: items[0]!.start, end, text: ` ${only}` });
    if (edit) edits.push(edit);
    const more = conditions.join(' AND ');
    if (more)
      edits.push(
        ...(where
          ? [insert(where.start, '('), insert(where.end, `) AND ${more}`)]
          : [insert(select.end, ` WHERE ${more}`)]),
      );
    const order = this.keys.map(({ sql, descending }) => sql + (descending ? ' DESC' : '')).join(', ');
    const lock = query!.lock ? this.#call.text(query!.lock) : '';
    return `${this.#call.text({ start: query!.start, end: select.end }, edits)} ORDER BY ${order} LIMIT ${count} ${lock}`;
  }
}
