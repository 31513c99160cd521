import { sameName } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Expr } from '../sql/ast.js';
import { words } from '../sql/cursor.js';
import { findAll, unwrap } from '../sql/walk.js';
import type { Cell } from './cell.js';

const numeric = /^((tiny|small|medium|big)?int|decimal|float|double|bit|year)$/;
const comparingNothing = words('CONCAT CONCAT_WS COALESCE IFNULL IF');

/** The sources whose values MySQL would store in some targets otherwise than it stores their literals. */
const hazards: { source: (column: ColumnSchema) => boolean; target: RegExp; literal: Cell['kind'] }[] = [
  { source: ({ dataType }) => /^(enum|set)$/.test(dataType), target: numeric, literal: 'text' },
  {
    source: ({ dataType, collation }) => /^(uuid|inet)/.test(dataType) || !/^(utf8|ascii|$)/.test(collation ?? ''),
    target: /binary|blob|bit/,
    literal: 'text',
  },
  {
    source: ({ columnType }) => /^(float|double\(|bit|year)|zerofill/.test(columnType),
    target: /text|blob/,
    literal: 'number',
  },
];

/** Refuses to store values as literals where the type that they have lost would matter. */
export class Conversions {
  /** The columns that a value may have come from. */
  readonly #sources: readonly ColumnSchema[];

  constructor({ statement: { root }, analysis }: Prepared) {
    const assignments = root.kind === 'insert' ? root.onDuplicate : root.kind === 'update' ? root.assignments : [];
    const items = findAll(root, 'select').flatMap((select) => select.items);
    const named = findAll([items, assignments.map(({ value }) => value)], 'column');
    this.#sources = analysis.refs
      .slice(root.kind === 'insert' ? 1 : 0)
      .flatMap(({ table }) => table.schema?.columns ?? [])
      .filter((column) => named.some(({ name }) => name === '*' || sameName(name, column.name)));
  }

  check(target: ColumnSchema | undefined, cells: readonly Cell[]): void {
    if (!target) return;
    const holds = (kind: Cell['kind']): boolean => cells.some((cell) => cell.kind === kind);
    // A hexadecimal literal would be a number there, and any other binary string would be read as digits.
    if (numeric.test(target.dataType) && target.dataType !== 'bit' && holds('bytes'))
      refuse(`storing a binary string in ${target.name} across shards; CAST it`);
    for (const hazard of hazards) {
      const source = hazard.target.test(target.dataType) && holds(hazard.literal) && this.#sources.find(hazard.source);
      if (source)
        refuse(`storing ${target.name} across shards, from values that may be ${source.name}'s; convert their type`);
    }
  }

  /** For values of `part`, within what is stored. A string's literal has lost its collation, so nothing may compare it. */
  checkPart(target: ColumnSchema | undefined, whole: Expr, part: Expr, cells: readonly Cell[]): void {
    const passesOn = (expr: Expr): boolean => {
      const inner = unwrap(expr);
      if (inner === unwrap(part)) return true;
      return (
        inner.kind === 'call' &&
        comparingNothing.has(inner.name) &&
        inner.args.slice(inner.name === 'IF' ? 1 : 0).some(passesOn)
      );
    };
    if (passesOn(whole)) this.check(target, cells);
    else if (cells.some(({ kind }) => kind === 'text' || kind === 'bytes'))
      refuse('a string that is read first, inside an expression over the new row; use VALUES()');
  }
}
