import type { Command } from './command.js';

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
  /** The name under which later steps use its rows. */
  readonly into?: string;
  /** How many rows it is expected to move, if the plan was chosen by the tables' sizes. */
  readonly rows?: number;
}

export function explained(plan: string, commands: readonly Command[]): Explanation {
  return {
    plan,
    steps: commands.map(({ source, nodes, sql }) => ({ source, tables: nodes.map(({ table }) => table), sql })),
  };
}
