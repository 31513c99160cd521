import type { Layout } from '../catalog/layout.js';
import type { Call, Command, Result } from '../execute/call.js';
import type { Dml, Value } from '../sql/ast.js';
import type { Statement } from '../sql/parse.js';
import type { Analysis } from './analysis.js';
import type { Rewriter } from './rewriter.js';
import type { Routes } from './routes.js';

export interface Explanation {
  /** A short name for the way that the statement runs, such as `single shard`. */
  readonly plan: string;
  /** What each source is sent, in order. */
  readonly steps: readonly ExplainedStep[];
}

export interface ExplainedStep {
  readonly source: string;
  /** The physical tables. */
  readonly tables: readonly string[];
  readonly sql: string;
}

/** How to run one statement under one layout, whatever its parameters. */
export interface Plan {
  run(call: Call): Promise<Result>;
  /** Changes nothing and draws no IDs. */
  explain(call: Call): Promise<Explanation>;
}

/** What every plan starts from. It is made once for each statement and layout. */
export interface Prepared<Root extends Dml = Dml> {
  readonly statement: Statement<Root>;
  readonly layout: Layout;
  readonly analysis: Analysis;
  readonly rewriter: Rewriter;
  route(values: readonly Value[]): Promise<Routes>;
}

export function explained(plan: string, commands: readonly Command[]): Explanation {
  return {
    plan,
    steps: commands.map(({ source, nodes, sql }) => ({ source, tables: nodes.map(({ table }) => table), sql })),
  };
}
