import { quoteValue } from '../../mysql/quote.js';
import { type ColumnSchema, columnOf } from '../../mysql/schema.js';
import { isChild } from '../catalog/family.js';
import type { GlobalKey } from '../catalog/global-key.js';
import { keyTypeOf } from '../catalog/key-type.js';
import type { Key } from '../catalog/placement.js';
import { signpostOf } from '../catalog/signpost.js';
import type { Table } from '../catalog/table.js';
import type { Dml, Expr } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { contains, isAggregate, hasUnknownCalls } from '../sql/portable.js';
import { findAll, unwrap } from '../sql/walk.js';
import type { Analysis, Ref } from './analysis.js';
import { leadersOf } from './leaders.js';
import { lockingOf } from './lock.js';
import type { Prepared } from './prepared.js';
import { type Constraint, constraintOf, equalColumns, matchedKey } from './pruning.js';
import { writtenRefs } from './rewriter.js';
import { routeOf, type Routes, type Routing, withLeaders } from './routes.js';
import type { ReadOptions } from './select/read-plan.js';

/** A statement that names values of keys across shards. Their entries tell its shards, and it is then planned for those. */
export interface LookupPlan {
  readonly kind: 'lookup';
  readonly bound: Bound<Dml>;
  readonly options: ReadOptions;
  readonly lookups: readonly Lookup[];
  /** Whether it concerns one row at most, and its answer shows whether it has found that row. */
  readonly isOfOneRow: boolean;
  /** Whether it has said that it will not wait for locks. */
  readonly isImpatient: boolean;
}

export interface Lookup {
  readonly table: Table;
  /** Of the table's use in the statement: see `nameOfUse`. */
  readonly use: string;
  readonly key: GlobalKey;
  /** Set when `table` and its key are an ancestor's of the table that is used. A value with no entry may then be anywhere. */
  readonly isOfAncestor: boolean;
  /** Every value that a row of the answer could have. */
  readonly values: readonly (readonly PartValue[])[];
  /** How the statement locks the rows. */
  readonly lock: '' | 'FOR UPDATE' | 'LOCK IN SHARE MODE';
}

export interface PartValue {
  readonly sql: string;
  /** Undefined for a part that has no say in where an entry goes. */
  readonly key: Key | undefined;
}

/** The shards that lookups have found, for each use of a table. */
export type FoundShards = ReadonlyMap<string, readonly number[]>;

export type LookupPlanner = (bound: Bound<Dml>, routes: Routes, options: ReadOptions) => LookupPlan | undefined;

const maxValues = 20_000;

/** Undefined if no call of the statement could use a key. */
export function lookupPlanner({ analysis, listed = new Map() }: Prepared): LookupPlanner | undefined {
  const { root, refs } = analysis;
  if (!refs.some(({ table }) => table.globalKeys ?? table.link)) return undefined;
  const locking = root.kind === 'query' ? lockingOf(root) : 'all';
  const written = writtenRefs(root, analysis);
  const clauses = findAll(root, 'query').flatMap(({ lock }) => lock?.clauses ?? []);
  const lockOf = (ref: Ref): Lookup['lock'] =>
    !locking
      ? ''
      : written.includes(ref) || clauses.some(({ strength }) => /UPDATE/i.test(strength))
        ? 'FOR UPDATE'
        : 'LOCK IN SHARE MODE';
  const usable = refs.flatMap((ref) => {
    const use = nameOfUse(ref);
    if (locking === 'some' || refs.some((other) => other !== ref && nameOfUse(other) === use)) return [];
    const keys = (ref.table.globalKeys ?? []).filter(({ ready }) => ready).toSorted((a, b) => +b.unique - +a.unique);
    const finders = keys.flatMap((key) => valueFinder(analysis, ref, ref.table, key) ?? []);
    const signpost = isChild(ref.table) ? signpostOf(listed, ref.table) : undefined;
    const inherited =
      signpost?.isSure && signpost.key && valueFinder(analysis, ref, signpost.ancestor, signpost.key, signpost.columns);
    if (inherited) finders.push(inherited);
    return finders.length > 0
      ? { ref, use, finders, lock: lockOf(ref), leaders: leadersOf(analysis, ref).map(nameOfUse) }
      : [];
  });
  if (usable.length === 0) return undefined;
  const showsItsRow = refs.length === 1 && givesItsRows(root);
  const isImpatient = clauses.some(({ wait }) => wait !== '');

  return (bound, routes, options) => {
    const lookups: Lookup[] = [];
    for (const { ref, use, finders, lock, leaders } of usable) {
      for (const { table, key, valuesIn } of routeOf(routes, ref).length > 1 ? finders : []) {
        const values = valuesIn(bound);
        if (!values) continue;
        // A parent and its children are found by one entry.
        const isFound = lookups.some(
          (other) => other.key === key && (table !== ref.table || other.isOfAncestor) && leaders.includes(other.use),
        );
        if (!isFound) lookups.push({ table, use, key, isOfAncestor: table !== ref.table, values, lock });
        break;
      }
    }
    const [first] = lookups;
    const isOfOneRow = showsItsRow && first?.key.unique === true && first.values.length === 1;
    return first && { kind: 'lookup', bound, options, lookups, isOfOneRow, isImpatient };
  };
}

/** The same in a statement and in the SELECTs that are made from it. */
export function nameOfUse({ table, alias }: Ref): string {
  return `${table.name} ${alias}`;
}

/** Leaves to each table the shards that were found for it. Where none of them can match, any one gives that answer. */
export function narrowed(routing: readonly Routing[], routes: Routes, found: FoundShards): Routes {
  const narrow = new Map<Ref, readonly number[]>();
  for (const [ref, all] of routes) {
    const some = found.get(nameOfUse(ref));
    const both = !some
      ? all
      : all.length === ref.table.nodes.length
        ? some
        : some.filter((shard) => all.includes(shard));
    narrow.set(ref, both.length > 0 ? both : all.slice(0, 1));
  }
  const led = withLeaders(routing, narrow);
  return routes.homes ? Object.assign(led, { homes: routes.homes }) : led;
}

/** Whether it gives or changes nothing unless its table has a row that matches, and can be run again if it did not. */
function givesItsRows(root: Dml): boolean {
  if (root.kind === 'insert' || hasUnknownCalls(root)) return false;
  if (root.kind !== 'query') return root.from.kind === 'table' && findAll(root, 'query').length === 0;
  const { body } = root;
  return body.kind === 'select' && body.from?.kind === 'table' && !body.having && !contains(root, isAggregate);
}

/** `key` is one of `table`, and `columns` are those of `ref` that hold its parts. */
function valueFinder(
  analysis: Analysis,
  ref: Ref,
  table: Table,
  key: GlobalKey,
  columns: readonly (ColumnSchema | undefined)[] = key.parts.map(({ column }) => columnOf(table.schema, column)),
): { table: Table; key: GlobalKey; valuesIn: (bound: Bound) => PartValue[][] | undefined } | undefined {
  const demands: { constraint: Constraint; read: (expr: Expr, bound: Bound) => PartValue | undefined }[] = [];
  for (const [at, { prefix }] of key.parts.entries()) {
    const column = columns[at];
    const constraint = column && constraintOf(analysis, { ref, column });
    const type = key.types[at];
    // A column of another type, which this one must equal, may compare with a constant in another way.
    if (!constraint || (!type && (prefix || equalColumns(analysis, { ref, column }).length > 1))) return undefined;
    const text = column?.collation ? keyTypeOf(column) : undefined;
    const read = (expr: Expr, bound: Bound): PartValue | undefined => {
      const value = constantOf(expr, bound.values);
      if (value === null) return undefined;
      if (!type) {
        // A number or a date equals many texts, in any character set.
        const isPlain = !text || matchedKey(text, expr, bound.values) !== undefined;
        const isConstant = /^(literal|param)$/.test(unwrap(expr).kind);
        return isPlain && isConstant ? { sql: bound.text(expr), key: undefined } : undefined;
      }
      const whole = matchedKey(type, expr, bound.values);
      if (whole === undefined || value === undefined) return undefined;
      if (!prefix) return { sql: type.family === 'integer' ? String(whole) : quoteValue(value), key: whole };
      const cut =
        type.family === 'binary'
          ? Buffer.from(value as string).subarray(0, prefix)
          : [...String(value)].slice(0, prefix).join('');
      return { sql: quoteValue(cut), key: type.read(cut) };
    };
    demands.push({ constraint, read });
  }
  const valuesIn = (bound: Bound): PartValue[][] | undefined => {
    let values: PartValue[][] = [[]];
    for (const { constraint, read } of demands) {
      const allowed = allowedBy(constraint, (expr) => read(expr, bound));
      if (!allowed || allowed.length * values.length > maxValues) return undefined;
      values = values.flatMap((value) => allowed.map((part) => [...value, part]));
    }
    return values;
  };
  return { table, key, valuesIn };
}

function allowedBy(constraint: Constraint, read: (expr: Expr) => PartValue | undefined): PartValue[] | undefined {
  const parts =
    constraint.kind === 'values' ? constraint.values.map(read) : constraint.parts.map((part) => allowedBy(part, read));
  if (constraint.kind === 'and') return (parts as (PartValue[] | undefined)[]).find(Boolean);
  return parts.includes(undefined) ? undefined : (parts.flat() as PartValue[]);
}
