import type { Flavor } from '../../../../mysql/flavor.js';
import { quoteName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { ignoresOrderOfOneRow } from '../../../../mysql/select-habits.js';
import type { AstNode, Expr, FunctionCall, Operation } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { contains } from '../../../sql/portable.js';
import { type Edit, replacing } from '../../../sql/splice.js';
import { findAll, isInside, isStar, unwrap } from '../../../sql/walk.js';
import { averageEdits, usesOfAverage } from './averages.js';
import { type Block, isConstant, type Term } from './block.js';
import { copiedType, isRounding } from './output-type.js';
import type { NestedEdit, RelationColumn } from './relation.js';

/** An aggregate that each shard computes a part of. */
export interface Partial {
  readonly call: FunctionCall;
  readonly argument: Expr;
  /** What the shards apply to the call's argument. */
  readonly parts: readonly string[];
  readonly distinct?: boolean;
  /** Whether a sum of the argument may need more digits than a column has. */
  readonly isWide?: boolean;
  /** Set where the part has a column's type, rather than a number's. */
  readonly type?: ColumnSchema | undefined;
  /** Points the statement at the columns that hold the parts. */
  combine(parts: string[], bound: Bound, stored: boolean): NestedEdit[];
}

/** No shard has enough rows for a sum of such numbers to pass 65 digits. */
const maxSafeDigits = 50;
const numericTypes = /int$|^(decimal|double|float)$/;
/** MIN and MAX give these another type. */
const changedTypes = /^(enum|set|bit|year|json|longtext)$/;
/** Their sum has six decimals, whatever it shows. */
const fractionalTimes = /^(time|datetime|timestamp)\(/;

/**
 * Splits a block's aggregates. One that ignores repeats needs no parts: the shards also group by its arguments, which
 * are the `extra` terms, and it runs unchanged over what they give. Undefined when some aggregate needs every row.
 * `countsApart` says that no two shards count one value of an argument in the same group.
 */
export function splitAggregates(
  block: Block,
  flavor: Flavor,
  countsApart: (argument: Expr) => boolean = () => false,
): { partials: Partial[]; extra: Term[] } | undefined {
  const partials: Partial[] = [];
  const extra: Term[] = [];
  for (const call of block.aggregates) {
    const seesAliases = !block.select.items.some(({ start, end }) => start <= call.start && call.end <= end);
    const term = block.term(call, seesAliases);
    if (!term?.expr || term.aliases.size > 0) return undefined;
    if (ignoresOrderOfOneRow(flavor) && sortsOneRow(block, call)) {
      partials.push({ call, argument: call, parts: [], combine: () => [replacing(call, 'COUNT(*)')] });
      continue;
    }
    const distinct = call.name === 'COUNT' && call.distinct && call.args.every(countsApart);
    const ignoresRepeats = call.distinct && !distinct && !/^M(IN|AX)$/.test(call.name);
    const partial = ignoresRepeats ? undefined : partialOf(block, call, flavor);
    if (partial) partials.push({ ...partial, distinct, isWide: digitsIn(block, call) > maxSafeDigits });
    else if (call.distinct || /^(MIN|MAX|BIT_AND|BIT_OR)$/.test(call.name)) {
      const args = [...call.args, ...call.orderBy.map(({ expr }) => expr)];
      const terms = args
        .flatMap((arg) => (divides(arg) ? findAll(arg, 'column') : [arg]))
        .map((arg) => block.term(arg));
      if (!terms.every((each) => each !== undefined)) return undefined;
      extra.push(...terms);
    } else return undefined;
  }
  return { partials, extra };
}

/** Adds to `columns` those that hold the parts, and points the statement at them in the table `alias`. */
export function combinePartials(
  partials: readonly Partial[],
  columns: RelationColumn[],
  { bound, edits, alias, stored }: { bound: Bound; edits: readonly Edit[]; alias: string; stored: boolean },
): NestedEdit[] {
  return partials.flatMap(({ argument, parts, distinct, isWide, type, combine }) => {
    const names = parts.map((part) => {
      const sql = `${part}(${distinct ? 'DISTINCT ' : ''}${bound.text(argument, edits)})`;
      let column = columns.find((other) => other.sql === sql);
      if (!column) {
        const combinedBy = part === 'COUNT' ? 'SUM' : part;
        const mayBeCut = isWide && part === 'SUM';
        columns.push((column = { name: `segmint_${columns.length}`, sql, type, combinedBy, mayBeCut }));
      }
      return partSql(alias, column);
    });
    return combine(names, bound, stored);
  });
}

/** Reads a part. A sum of over 65 digits has been stored as the largest DECIMAL, so that value fails, as out of range. */
export function partSql(alias: string, { name, mayBeCut }: RelationColumn): string {
  const sql = `${alias}.${quoteName(name)}`;
  return mayBeCut ? `IF(REPLACE(ABS(${sql}), '.', '') = REPEAT('9', 65), ~0 + (${sql} <> 0), ${sql})` : sql;
}

/** How many digits the product of all the columns and literals in an aggregate could have. */
function digitsIn(block: Block, { args }: FunctionCall): number {
  if (contains(args, ({ kind }) => kind === 'call' || kind === 'param')) return Infinity;
  const written = findAll(args, 'literal').reduce((sum, { start, end }) => sum + end - start, 0);
  return findAll(args, 'column').reduce((sum, column) => {
    const type = block.term(column)?.column?.column.columnType;
    return sum + (type ? Number(/^decimal\((\d+)/.exec(type)?.[1] ?? 20) : Infinity);
  }, written);
}

/** Whether an aggregate is in the ORDER BY of a block that has one group. */
function sortsOneRow({ select, query }: Block, call: FunctionCall): boolean {
  return select.groupBy.length === 0 && query?.orderBy.some(({ expr }) => isInside(call, expr)) === true;
}

function partialOf(block: Block, call: FunctionCall, flavor: Flavor): Partial | undefined {
  const { name } = call;
  const [argument, second] = call.args;
  if (!argument || second || (name !== 'COUNT' && (hidesDigits(block, argument) || isStar(argument)))) return undefined;
  const same: Partial = { call, argument, parts: [name], combine: ([part]) => [replacing(call, `${name}(${part})`)] };
  if (name === 'COUNT')
    return { ...same, combine: ([count]) => [replacing(call, `CAST(COALESCE(SUM(${count}), 0) AS SIGNED)`)] };
  const type = block.term(argument)?.column?.column;
  if (/^(SUM|AVG)$/.test(name) && fractionalTimes.test(type?.columnType ?? '')) return undefined;
  if (name === 'SUM') return same;
  if (!/^(AVG|MIN|MAX|BIT_\w+)$/.test(name)) return undefined;
  if (type && name.startsWith('M'))
    return changedTypes.test(type.dataType)
      ? undefined
      : { ...same, type: copiedType({ ...type, nullable: true, invisible: false }) };
  if (!name.startsWith('BIT') && showsPrecision(block, call)) return undefined;
  if (name === 'AVG') {
    const uses = usesOfAverage(block, call, flavor);
    return (
      uses && {
        ...same,
        parts: ['SUM', 'COUNT'],
        combine: ([sum, count], bound, stored) =>
          uses.flatMap((use) =>
            averageEdits(bound, block, use, { sum: `SUM(${sum})`, count: `SUM(${count})`, stored }),
          ),
      }
    );
  }
  return isArithmetic(block, argument) && !isConstant(argument) ? same : undefined;
}

/**
 * A combined value is wider, which FLOOR, CEIL and DIV show in their type.
 * Outside the block they could reach it through a derived table's column.
 */
function showsPrecision({ analysis, select, query }: Block, call: FunctionCall): boolean {
  const isDerived = (node: AstNode): boolean =>
    node.kind === 'column' &&
    node.name !== '*' &&
    (!analysis.resolve(node) || analysis.owners.get(node)?.view !== undefined);
  return contains(analysis.root, (node) => {
    return (
      isRounding(node) && (isInside(call, node) || (!isInside(node, query ?? select) && contains(node, isDerived)))
    );
  });
}

/** A quotient, a FLOAT(M,D) and a DOUBLE(M,D) times a fraction carry more digits than they show, and a part would lose them. */
function hidesDigits(block: Block, expr: Expr): boolean {
  const hasType = (node: AstNode, type: RegExp): boolean =>
    node.kind === 'column' && type.test(block.term(node)?.column?.column.columnType ?? '');
  const isWhole = (factor: Expr): boolean =>
    factor.kind === 'literal' ? typeof factor.value === 'bigint' : hasType(factor, /^[a-z]*int\b/);
  const multiplies = (node: AstNode): boolean =>
    isOperation(node, '*') && !node.operands.some(isWhole) && contains(node, (inner) => hasType(inner, /^double\(/));
  return divides(expr) || contains(expr, (node) => hasType(node, /^float\(/) || multiplies(node));
}

function isOperation(node: AstNode, operator: string): node is Operation {
  return node.kind === 'operation' && node.operator === operator;
}

function divides(expr: Expr): boolean {
  return contains(expr, (node) => isOperation(node, '/'));
}

function isArithmetic(block: Block, wrapped: Expr): boolean {
  const expr = unwrap(wrapped);
  if (expr.kind === 'column') return numericTypes.test(block.term(expr)?.column?.column.dataType ?? '');
  if (expr.kind !== 'operation') return expr.kind === 'literal' && typeof expr.value === 'bigint';
  return /^[-+*]$/.test(expr.operator) && expr.operands.every((operand) => isArithmetic(block, operand));
}
