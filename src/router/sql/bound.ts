import { quoteValue, type Value } from '../../mysql/quote.js';
import type { Dml, Span } from './ast.js';
import type { Statement, StatementRoot } from './parse.js';
import { type Edit, splice } from './splice.js';

/** One for each `?`. Undefined for a literal whose value only MySQL can tell, such as a fraction. */
export type Constants = readonly (Value | undefined)[];

/** A parsed statement with the values of one call. All SQL that a source is sent is spliced from it. */
export class Bound<Root extends StatementRoot = StatementRoot> {
  readonly statement: Statement<Root>;
  readonly values: Constants;
  /** Set under `execute`, where the values go beside the SQL whenever they can. */
  readonly parameters: readonly Value[] | undefined;
  /** The SQL of a value, by the number of its `?`. */
  readonly valueSql: (index: number) => string;
  /** What this call had before and after the statement, for a source's logs. */
  comment = '';

  /** For values that are written into the SQL, as `query` does. */
  static of<Root extends StatementRoot>(statement: Statement<Root>, values: readonly Value[] = []): Bound<Root> {
    return new Bound(statement, values, (index) => quoteValue(values[index] ?? null));
  }

  constructor(
    statement: Statement<Root>,
    values: Constants,
    valueSql: Bound['valueSql'],
    parameters?: readonly Value[],
  ) {
    this.statement = statement;
    this.values = values;
    this.valueSql = valueSql;
    this.parameters = parameters;
  }

  /** The same values for another statement with the same `?`s. */
  with<Other extends StatementRoot>(statement: Statement<Other>): Bound<Other> {
    const bound = new Bound(statement, this.values, this.valueSql, this.parameters);
    bound.comment = this.comment;
    return bound;
  }

  isDml(): this is Bound<Dml> {
    const { kind } = this.statement.root;
    return kind !== 'control' && kind !== 'admin';
  }

  is<Kind extends StatementRoot['kind']>(kind: Kind): this is Bound<StatementRoot & { kind: Kind }> {
    return this.statement.root.kind === kind;
  }

  /** A part of the statement, with the edits made and its values written in. */
  text(span: Span, edits: readonly Edit[] = []): string {
    return splice(this.statement, span, edits, this.valueSql);
  }

  /** The same, except that under `execute` it stays a prepared statement, with the values of the `?`s that are left. */
  sendable(span: Span, edits: readonly Edit[] = []): { sql: string; values?: readonly Value[] } {
    const { statement, parameters } = this;
    if (!parameters) return { sql: this.text(span, edits) };
    const values: Value[] = [];
    const sql = splice(statement, span, edits, (index) => (values.push(parameters[index] ?? null), '?'));
    return { sql, values };
  }
}
