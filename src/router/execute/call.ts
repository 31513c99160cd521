import { hasCode, SegmintError } from '../../errors.js';
import type { Answer, RowOptions } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import { type Node, nodeName } from '../catalog/table.js';
import type { Explanation, Plan } from '../plan/plan.js';
import { planFor } from '../route/planner.js';
import type { Runtime } from '../session/runtime.js';
import type { Dml, Span, Value } from '../sql/ast.js';
import { asWritten } from '../sql/parameters-as-text.js';
import type { Statement } from '../sql/parse.js';
import { type Edit, splice } from '../sql/splice.js';
import type { Transaction } from '../transaction/transaction.js';

/** SQL for one source. */
export interface Command {
  readonly source: string;
  /** The physical tables that it uses, for errors, metrics and `explain`. */
  readonly nodes: readonly Node[];
  readonly sql: string;
  /** Makes it a prepared statement. */
  readonly values?: readonly Value[] | undefined;
  /** Set for a read that may call a stored function, whose writes must be committed too. */
  readonly mayWrite?: boolean;
}

/** Rows and their fields, or a write's header. */
export type Result = Answer;

export interface CallParts {
  readonly runtime: Runtime;
  readonly layout: Layout;
  readonly statement: Statement;
  readonly values: readonly Value[];
  /** How the caller wants its rows. */
  readonly options: RowOptions | undefined;
  /** Whether the caller used `execute`. */
  readonly binary: boolean;
  readonly transaction: Transaction | undefined;
  /** The nodes used so far. */
  readonly touched: Set<Node>;
  /** Told when the statement generated its `insertId`, rather than being given it. */
  readonly onGeneratedId: (() => void) | undefined;
}

/** One run of one statement. */
export class Call implements CallParts {
  readonly runtime: Runtime;
  readonly layout: Layout;
  readonly statement: Statement;
  readonly values: readonly Value[];
  readonly options: RowOptions | undefined;
  readonly binary: boolean;
  readonly transaction: Transaction | undefined;
  readonly touched: Set<Node>;
  readonly onGeneratedId: (() => void) | undefined;

  #written: readonly Value[] | undefined;

  constructor(parts: CallParts) {
    this.runtime = parts.runtime;
    this.layout = parts.layout;
    this.statement = parts.statement;
    this.values = parts.values;
    this.options = parts.options;
    this.binary = parts.binary;
    this.transaction = parts.transaction;
    this.touched = parts.touched;
    this.onGeneratedId = parts.onGeneratedId;
  }

  with(changes: Partial<CallParts>): Call {
    return new Call({ ...this, ...changes });
  }

  /** The parameters as they must be written into SQL to keep their meaning. */
  get writtenValues(): readonly Value[] {
    return this.binary
      ? (this.#written ??= asWritten(this.statement, this.values, this.layout.firstSource.facts?.flavor))
      : this.values;
  }

  /** A part of the statement, with its parameters written in and the edits made. */
  text(span: Span, edits: readonly Edit[] = []): string {
    return splice(this.statement, span, edits, this.writtenValues);
  }

  /** Sends a command that changes nothing: in the transaction if there is one, or else on any free connection. */
  async read<Rows = unknown>(command: Command, options?: RowOptions): Promise<Answer<Rows>> {
    const source = this.runtime.sources.get(command.source);
    for (const node of command.nodes) this.touched.add(node);
    if (this.options?.warnings) options = { ...options, warnings: this.options.warnings };
    try {
      const method = command.mayWrite ? 'write' : 'query';
      if (this.transaction) return await this.transaction[method]<Rows>(source, command.sql, options, command.values);
      return await source.query<Rows>(command.sql, options, command.values);
    } catch (error) {
      throw namingShards(error, command.nodes);
    }
  }

  /** Runs other SQL, written over the logical tables, under the same layout and in the same transaction. */
  async run<Rows = unknown>(sql: string, options?: RowOptions, values: readonly Value[] = []): Promise<Answer<Rows>> {
    const [plan, call] = await this.#plan(sql, options, values);
    return (await plan.run(call)) as Answer<Rows>;
  }

  async explain(sql: string): Promise<Explanation> {
    const [plan, call] = await this.#plan(sql, undefined, []);
    return plan.explain(call);
  }

  async #plan(sql: string, options: RowOptions | undefined, values: readonly Value[]): Promise<[Plan, Call]> {
    const statement = this.runtime.binder.parse(sql) as Statement<Dml>;
    const { plan } = await planFor(statement, this.layout);
    return [plan, this.with({ statement, values, options, binary: false })];
  }
}

export function namingShards(error: unknown, nodes: readonly Node[]): unknown {
  if (!hasCode(error, 'SEGMINT_UNAVAILABLE') || nodes.length === 0) return error;
  const names = nodes.slice(0, 8).map(nodeName).join(', ') + (nodes.length > 8 ? ', ...' : '');
  return new SegmintError(error.code, `${error.message} (needed for ${names})`, { cause: error.cause });
}
