import type { Answer, RowOptions } from '../backend/link.js';
import type { Command } from '../plan/command.js';
import type { Explanation } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import { type Routes, routingOf } from '../plan/routes.js';
import { findRoutes } from '../route/find-routes.js';
import type { Span } from '../sql/ast.js';
import type { Bound, Constants } from '../sql/bound.js';
import type { Statement } from '../sql/parse.js';
import type { Edit } from '../sql/splice.js';
import type { Transaction } from '../transaction/transaction.js';
import type { Execution } from './execution.js';
import type { Shards } from './shards.js';

// The steps in read/ and write/ still take this. It goes with them.

export interface LegacyPlan {
  run(call: Call): Promise<Answer>;
  explain(call: Call): Promise<Explanation>;
}

export class Call {
  constructor(
    readonly execution: Execution,
    readonly bound: Bound,
    readonly options: RowOptions | undefined,
  ) {}

  get shards(): Shards {
    return this.execution.shards;
  }

  get statement(): Statement {
    return this.bound.statement;
  }

  get values(): Constants {
    return this.bound.values;
  }

  get binary(): boolean {
    return this.bound.parameters !== undefined;
  }

  get transaction(): Transaction | undefined {
    return this.shards.transaction;
  }

  text(span: Span, edits: readonly Edit[] = []): string {
    return this.bound.text(span, edits);
  }

  route({ analysis }: Prepared): Promise<Routes> {
    return findRoutes(routingOf(analysis), this.values);
  }

  read<Rows = unknown>(command: Command, options?: RowOptions): Promise<Answer<Rows>> {
    return this.shards.read(command, options);
  }

  async run<Rows = unknown>(sql: string, options?: RowOptions): Promise<Answer<Rows>> {
    return this.execution.run(await this.execution.plan(sql), options);
  }

  async explain(sql: string): Promise<Explanation> {
    return this.execution.explain(await this.execution.plan(sql));
  }
}
