import { LRUCache } from 'lru-cache';
import { SegmintError } from '../../errors.js';
import { Bound } from './bound.js';
import { hasStandIn } from '../../mysql/held-strings.js';
import { movableLiterals, scanLiterals, valueOfLiteral, withLiteralsReplaced } from './literals.js';
import { parse, type Statement } from './parse.js';

const maxSqlLength = 64 * 2 ** 20;
const maxCachedLength = 2 ** 18;
const limits = { max: 5000, maxEntrySize: maxCachedLength + 1 };
const sizeCalculation = (_: unknown, key: string): number => key.length + 1;

/** What all SQL has in common that differs only in its literals. */
interface Shape {
  /** Which of the literals may become placeholders. */
  readonly movable: readonly boolean[];
  /** Set when all of them may, so that there is only one statement. */
  statement?: Statement;
}

/** Parses each statement once. Plans are kept for as long as their statement is here. */
export class StatementCache {
  readonly #statements: LRUCache<string, Statement>;
  readonly #shapes: LRUCache<string, Shape>;

  constructor(maxSize = 2 ** 21) {
    this.#statements = new LRUCache<string, Statement>({ ...limits, maxSize, sizeCalculation });
    this.#shapes = new LRUCache<string, Shape>({ ...limits, maxSize, sizeCalculation });
  }

  parse(sql: string): Statement {
    if (sql.length > maxSqlLength) throw new SegmintError('SEGMINT_TOO_LARGE', 'A statement may hold at most 64 MiB');
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = parse(sql)));
    return statement;
  }

  /**
   * Gives SQL that differs only in its literals one statement, and so one plan. The literals become its values, and are
   * written back as they were spelled, so a source is sent just what it would be without this.
   */
  bindLiterals(sql: string): Bound {
    if (sql.length > maxCachedLength || hasStandIn(sql)) return Bound.of(this.parse(sql));
    const literals = scanLiterals(sql);
    const key = withLiteralsReplaced(sql, literals, ({ isString }) => (isString ? "''" : '0'));
    let shape = this.#shapes.get(key);
    if (!shape) this.#shapes.set(key, (shape = { movable: movableLiterals(sql, literals) }));
    const { movable } = shape;
    const moved = shape.statement ? literals : literals.filter((_, at) => movable[at]);
    const statement = shape.statement ?? this.parse(withLiteralsReplaced(sql, moved, () => '?'));
    if (moved.length === literals.length) shape.statement = statement;
    return new Bound(statement, moved.map(valueOfLiteral), (index) => moved[index]?.text ?? 'NULL');
  }
}
