import type { ColumnSchema } from '../../mysql/schema.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { AstNode, Query, SelectItem } from '../sql/ast.js';
import { words } from '../sql/cursor.js';
import { contains, isAggregate } from '../sql/portable.js';
import { findAll, unwrap, walk } from '../sql/walk.js';
import type { Cell } from './cell.js';

/** These give no more decimals than they print, whatever their arguments hold. */
const rounding = words('ROUND TRUNCATE FLOOR CEIL CEILING CAST CONVERT FORMAT CONCAT CONCAT_WS COUNT');

/** Which of a write's expressions may hold a quotient, which MySQL stores with more decimals than it prints. */
export class Quotients {
  readonly #prepared: Prepared;
  /** The columns of derived tables and CTEs that pass one on, in lower case. */
  readonly #names = new Set<string>();

  constructor(prepared: Prepared) {
    const { statement, analysis } = (this.#prepared = prepared);
    const tables = [
      ...findAll(statement.root, 'derived').map(({ query }) => ({ query, columns: undefined })),
      ...analysis.ctes.values(),
    ];
    const nameOf = ({ alias, expr }: SelectItem): string => {
      const inner = unwrap(expr);
      return alias?.value ?? (inner.kind === 'column' ? inner.name : statement.sql.slice(expr.start, expr.end));
    };
    for (let known = -1; known < this.#names.size;) {
      known = this.#names.size;
      for (const { query, columns } of tables) {
        const names = mergedItems(query).flatMap((item) => (this.holds(item) ? (columns ?? nameOf(item)) : []));
        for (const name of names) this.#names.add(name.toLowerCase());
      }
    }
  }

  holds(expr: object | undefined): boolean {
    return divides(expr) || this.borrows(expr);
  }

  /** Whether it takes one from a derived table or a CTE. */
  borrows(expr: object | undefined): boolean {
    if (this.#names.size === 0) return false;
    return reaches(
      expr,
      (node) =>
        node.kind === 'column' &&
        !this.#prepared.analysis.owners.has(node) &&
        (node.name === '*' || this.#names.has(node.name.toLowerCase())),
    );
  }
}

export function divides(expr: object | undefined): boolean {
  return reaches(
    expr,
    (node) => (node.kind === 'operation' && node.operator === '/') || (node.kind === 'call' && node.name === 'AVG'),
  );
}

export function holdsText(column: ColumnSchema | undefined): column is ColumnSchema {
  return /char|text|binary|blob/.test(column?.dataType ?? '');
}

/** As text, a DECIMAL quotient has as many decimals as MySQL worked with, and no query tells how many that is. */
export function refuseQuotientAsText(column: ColumnSchema, cells: readonly Cell[]): void {
  if (cells.some(({ isDecimal }) => isDecimal))
    refuse(`storing a quotient or AVG in the text column ${column.name} across shards; ROUND or CAST it`);
}

function reaches(expr: object | undefined, test: (node: AstNode) => boolean): boolean {
  let found = false;
  walk(expr, (node) => !(found ||= test(node)) && !(node.kind === 'call' && rounding.has(node.name)));
  return found;
}

/** A derived table that MySQL can't merge into its reader is stored first, which leaves the printed decimals. */
function mergedItems({ body, limit }: Query): readonly SelectItem[] {
  if (limit) return [];
  if (body.kind === 'query') return mergedItems(body);
  if (body.kind !== 'select' || !body.from || body.distinct || body.having || body.groupBy.length > 0) return [];
  const aggregates = contains(body.items, isAggregate) && findAll(body.items, 'query').length === 0;
  return aggregates ? [] : body.items;
}
