import { quoteName } from '../../mysql/quote.js';
import type { Node } from '../catalog/table.js';
import { refuse } from '../refuse.js';
import type { Dml, Query, SelectItem, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Statement } from '../sql/parse.js';
import type { Edit } from '../sql/splice.js';
import { findAll, isInside, unwrap } from '../sql/walk.js';
import type { Analysis, Ref } from './analysis.js';
import { keepName } from './item-name.js';
import { locksOf, lockSql } from './lock.js';
import type { Surroundings } from './surroundings.js';

/** Thousands of statements are kept, and a table may have a thousand shards. */
const maxKeptNodes = 32;

/** Makes the edits that point a statement's tables at physical ones, and keep every name that the caller sees. */
export class Rewriter {
  readonly #statement: Statement<Dml>;
  readonly #analysis: Analysis;
  readonly #surroundings: Surroundings;
  /** Items that MySQL names by their text, where that text will change. */
  readonly #namedByText: SelectItem[];
  /** The qualifiers of columns that must change. */
  readonly #qualified: [Span, Ref][];
  /** The queries whose lock names its tables. */
  readonly #lockingByName: Query[];
  /** By node, for a statement that has one table and no edit that depends on its values. */
  readonly #kept: Map<Node, readonly Edit[]> | undefined;

  constructor(statement: Statement<Dml>, analysis: Analysis, surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.#statement = statement;
    this.#analysis = analysis;
    this.#qualified = [...analysis.owners].flatMap(([{ start, table, schema }, ref]): [Span, Ref][] =>
      ref.table.listed && table && (schema || this.#takesNoAlias(ref)) ? [[{ start, end: table.end }, ref]] : [],
    );
    const changing = [
      ...analysis.refs.filter(({ table }) => table.listed).map(({ node }) => node),
      ...this.#qualified.map(([qualifier]) => qualifier),
    ];
    const changes = (span: Span): boolean => changing.some((each) => isInside(each, span));
    // Without ROW, its columns are named by their text too, and can take no alias.
    const firstRows = findAll(statement.root, 'values').flatMap(({ rows }) => rows.slice(0, 1));
    if (firstRows.some((row) => statement.sql[row.start] === '(' && changes(row)))
      refuse('a subquery in the first row of a VALUES table; write that row as a SELECT');
    this.#lockingByName = findAll(statement.root, 'query').filter(({ lock }) =>
      lock?.clauses.some(({ tables }) => tables),
    );
    this.#namedByText = findAll(statement.root, 'select')
      .flatMap(({ items }) => items)
      .concat(statement.root.kind === 'query' ? [] : statement.root.returning)
      .filter(({ alias, expr }) => !alias && unwrap(expr).kind !== 'column' && changes(expr));
    if (analysis.refs.length === 1 && this.#namedByText.length === 0) this.#kept = new Map();
  }

  /** Each table is replaced by its node, or by a derived table or temporary table given as SQL. Others stay. */
  edits(bound: Bound, places: ReadonlyMap<Ref, Node | string>): readonly Edit[] {
    const [place] = places.values();
    if (!this.#kept || typeof place !== 'object') return this.#editsFor(bound, places);
    let edits = this.#kept.get(place);
    if (!edits) {
      if (this.#kept.size >= maxKeptNodes) this.#kept.clear();
      this.#kept.set(place, (edits = this.#editsFor(bound, places)));
    }
    return edits;
  }

  #editsFor(bound: Bound, places: ReadonlyMap<Ref, Node | string>): Edit[] {
    const edits: Edit[] = [];
    for (const [ref, place] of places) {
      if (ref.table.listed || typeof place === 'string') edits.push(...this.#tableEdits(ref, place));
    }
    edits.push(...this.#ownRowsEdits(places), ...this.#lockEdits(places));
    for (const [qualifier, ref] of this.#qualified) {
      const place = places.get(ref);
      const name = typeof place === 'object' && this.#takesNoAlias(ref) ? place.table : ref.alias;
      edits.push({ ...qualifier, text: quoteName(name) });
    }
    for (const item of this.#namedByText) edits.push(keepName(bound, this.#statement, item, this.#surroundings));
    return edits;
  }

  /** INSERT has no alias for its table, and neither has MariaDB's single-table DELETE. */
  #takesNoAlias({ node }: Ref): boolean {
    const { root } = this.#statement;
    if (root.kind === 'insert') return node === root.table;
    return root.kind === 'delete' && node === root.from && root.targets.length === 0;
  }

  #tableEdits(ref: Ref, place: Node | string): Edit[] {
    const { root, sql } = this.#statement;
    const { start, end, partitions, hints } = ref.node;
    const alias = quoteName(ref.alias);
    if (typeof place === 'string') return [{ start, end, text: `${place} AS ${alias}` }];
    const bare = this.#takesNoAlias(ref);
    const table = quoteName(place.table) + (partitions ? ` ${sql.slice(partitions.start, partitions.end)}` : '');
    const text = (bare ? table : `${table} AS ${alias}`) + (hints ? ` ${sql.slice(hints.start, hints.end)}` : '');
    if (!place.ownRows || writtenRefs(root, this.#analysis).includes(ref)) return [{ start, end, text }];

    // A lock does not reach into a derived table.
    const lock = lockSql(locksOf(root, ref.node), (name) => name === ref.alias);
    return [{ start, end, text: `(SELECT * FROM ${text} WHERE ${place.ownRows(alias)}${lock}) AS ${alias}` }];
  }

  /** OF can't name a derived table or a copy. Whatever stands for a table takes its locks itself. */
  #lockEdits(places: ReadonlyMap<Ref, Node | string>): Edit[] {
    const replaced = this.#analysis.refs.filter((ref) => {
      const place = places.get(ref);
      return ref.table.schema && (typeof place !== 'object' || place.ownRows);
    });
    return this.#lockingByName.flatMap(({ lock, body }) => {
      const isReal = (name: string): boolean => !replaced.some(({ owner, alias }) => owner === body && alias === name);
      return lock ? { start: lock.start, end: lock.end, text: lockSql(lock.clauses, isReal) } : [];
    });
  }

  /** Keeps an UPDATE or DELETE off the rows that a reshard has moved out of the tables that it changes. */
  #ownRowsEdits(places: ReadonlyMap<Ref, Node | string>): Edit[] {
    const { root } = this.#statement;
    if (root.kind !== 'update' && root.kind !== 'delete') return [];
    const filters: string[] = [];
    for (const [ref, place] of places) {
      if (typeof place === 'string' || !place.ownRows || !writtenRefs(root, this.#analysis).includes(ref)) continue;
      filters.push(place.ownRows(quoteName(this.#takesNoAlias(ref) ? place.table : ref.alias)));
    }
    if (filters.length === 0) return [];
    const at = (offset: number, text: string): Edit => ({ start: offset, end: offset, text });
    const filter = filters.join(' AND ');
    return root.where
      ? [at(root.where.start, '('), at(root.whereEnd, `) AND ${filter}`)]
      : [at(root.whereEnd, ` WHERE ${filter}`)];
  }
}

/** The tables that a write changes. An entry is undefined where the statement names a table or column that is not there. */
export function writtenRefs(root: Dml, analysis: Analysis): (Ref | undefined)[] {
  if (root.kind === 'query') return [];
  if (root.kind === 'insert') return [analysis.refOf(root.table)];
  if (root.from.kind !== 'join') return [analysis.refOf(root.from)];
  const columns = root.kind === 'delete' ? root.targets : root.assignments.map(({ column }) => column);
  return [...new Set(columns.map((column) => analysis.owners.get(column)))];
}
