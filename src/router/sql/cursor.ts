import { SegmintError } from '../../errors.js';
import type { Expr, Name, Param, Query, Span } from './ast.js';
import type { Token } from './tokenize.js';

const maxDepth = 200;

export function words(text: string): ReadonlySet<string> {
  return new Set(text.trim().split(/\s+/));
}

/** The reserved words that can follow an expression or a table, and so are never a bare name. */
const reserved = words(`
  ALL AND AS ASC BETWEEN BY CASE COLLATE CROSS DESC DISTINCT DIV ELSE EXCEPT EXISTS FETCH FOR FORCE FROM GROUP HAVING
  IGNORE IN INNER INTERSECT INTO IS JOIN LEFT LIKE LIMIT LOCK MOD NATURAL NOT NULL ON OR ORDER OUTER PARTITION
  PROCEDURE REGEXP RETURNING RIGHT RLIKE SELECT SEPARATOR SET STRAIGHT_JOIN TABLE THEN UNION USE USING VALUES WHEN
  WHERE WITH XOR`);

/** A refusal for text that the parser can't read. It may be a plain syntax error, which only MySQL can say. */
export class UnreadableSql extends SegmintError {
  readonly #sql: string;

  constructor(sql: string, where: string) {
    super('SEGMINT_UNSUPPORTED_SQL', `Not supported: ${where}`);
    this.#sql = sql;
  }

  get sql(): string {
    return this.#sql;
  }
}

/** The parts of the grammar that hold themselves. Smaller parts reach them through the cursor, so no import leads back. */
export interface Grammar {
  query(cursor: Cursor): Query;
  expression(cursor: Cursor): Expr;
  /** An expression that stops before IN or a comparison. */
  operand(cursor: Cursor): Expr;
}

/** The parser's place in a statement's tokens. */
export class Cursor {
  readonly params: Param[] = [];
  readonly query: () => Query;
  readonly expression: () => Expr;
  readonly operand: () => Expr;
  readonly #sql: string;
  readonly #tokens: readonly Token[];
  readonly #last: Token;
  #index = 0;
  #depth = 0;
  /** The same tokens, if nothing else needs them. */
  #spent: Token[] | undefined;
  #spentCount = 0;

  constructor(sql: string, tokens: readonly Token[], grammar: Grammar) {
    this.query = () => grammar.query(this);
    this.expression = () => grammar.expression(this);
    this.operand = () => grammar.operand(this);
    this.#sql = sql;
    this.#tokens = tokens;
    this.#last = { kind: 'end', value: '', key: '', start: sql.length, end: sql.length };
  }

  /** Lets go of its `tokens` as it passes them. Those of a long statement take more memory than its tree. */
  spending(tokens: Token[]): this {
    this.#spent = tokens;
    return this;
  }

  get start(): number {
    return this.peek().start;
  }

  /** The end of the last token taken. */
  get end(): number {
    return this.#tokens[this.#index - 1]?.end ?? 0;
  }

  from(start: number): Span {
    return { start, end: this.end };
  }

  peek(ahead = 0): Token {
    return this.#tokens[this.#index + ahead] ?? this.#last;
  }

  next(): Token {
    const token = this.peek();
    if (token.kind === 'end') this.fail();
    this.#index++;
    if (token.key === '?') this.params.push({ kind: 'param', index: this.params.length, ...this.from(token.start) });
    return token;
  }

  /** Whether these words or symbols come next, in this order. */
  at(...keys: string[]): boolean {
    return keys.every((key, ahead) => this.peek(ahead).key === key);
  }

  take(...keys: string[]): boolean {
    if (!this.at(...keys)) return false;
    this.#index += keys.length;
    return true;
  }

  takeAny(keys: ReadonlySet<string>): string | undefined {
    return keys.has(this.peek().key) ? this.next().key : undefined;
  }

  expect(...keys: string[]): void {
    if (!this.take(...keys)) this.fail();
  }

  atName(): boolean {
    const { kind, key } = this.peek();
    return kind === 'quoted' || (kind === 'word' && !reserved.has(key));
  }

  name(): Name {
    return this.atName() ? this.nextAsName() : this.fail();
  }

  nextAsName(): Name {
    const { value, start, end } = this.next();
    return { value, start, end };
  }

  list<T>(item: () => T): [T, ...T[]] {
    const items: [T, ...T[]] = [item()];
    while (this.take(',')) {
      items.push(item());
      this.#forgetPassed();
    }
    // An array that has grown has room for sixteen more, which is most of a short row's memory.
    return items.length > 1 ? (items.slice() as typeof items) : items;
  }

  parenthesized<T>(inside: () => T): T {
    this.expect('(');
    const result = this.nested(inside);
    this.expect(')');
    return result;
  }

  nested<T>(inside: () => T): T {
    if (++this.#depth > maxDepth) throw new SegmintError('SEGMINT_TOO_LARGE', `SQL nested over ${maxDepth} deep`);
    const result = inside();
    this.#depth--;
    return result;
  }

  /** Passes over a type, a frame or the like, up to the `)` that closes the list it is in. No query may hide there. */
  skipToClose(): void {
    for (let depth = 0; depth > 0 || !this.at(')');) {
      if (this.at('SELECT') || this.at('TABLE') || this.peek().kind === 'variable') this.fail();
      const { key } = this.next();
      depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    }
  }

  fail(): never {
    const near = this.#sql.slice(this.start, this.start + 60);
    const where = near ? `the syntax near '${near}'` : 'a statement that ends early';
    throw new UnreadableSql(this.#sql, where);
  }

  #forgetPassed(): void {
    while (this.#spent && this.#spentCount < this.#index - 1) this.#spent[this.#spentCount++] = this.#last;
  }
}
