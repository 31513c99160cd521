import { isGroupingError } from '../../mysql/errors.js';
import type { Column } from '../../mysql/protocol/column.js';
import { type Node, nodeAt } from '../catalog/table.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import type { TrialFields } from '../plan/select/read-plan.js';
import { planTrial } from '../plan/trial.js';
import type { AstNode, Param } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { contains, isAggregate, outermost } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';
import { type Describer, isMistake } from './describer.js';

/**
 * Has a server prepare a SELECT whole, over one shard of each table, once for all its calls. That reads no row. It
 * applies ONLY_FULL_GROUP_BY, which the steps run without, and defines the result's columns as one table would.
 */
export class ReadTrial {
  /** Whether ONLY_FULL_GROUP_BY has anything to check. */
  readonly groups: boolean;
  readonly #prepared: Prepared;
  readonly #database: string;
  /** Parameters that may decide a column's type, or whether `n + ?` is the grouped `n + ?`. */
  readonly #shaping: number[];
  #known: { readonly values: string; readonly fields: TrialFields } | undefined;

  /** `database` is the one that the router presents. */
  constructor(prepared: Prepared, database: string) {
    const { root } = prepared.statement;
    const selects = findAll(root, 'select');
    this.#prepared = prepared;
    this.#database = database;
    this.groups =
      contains(root, isAggregate) || selects.some(({ groupBy, having, distinct }) => groupBy[0] ?? having ?? distinct);
    const shapes = [selects.map(({ items, groupBy }) => [items, groupBy]), findAll(root, 'values')];
    // A subquery's items are among those already, and its conditions shape nothing.
    const isParam = (node: AstNode): node is Param => node.kind === 'param';
    this.#shaping = outermost(shapes, isParam).map(({ index }) => index);
  }

  /** Undefined when the server can't prepare the statement. */
  async fields(server: Describer, bound: Bound, routes: Routes): Promise<TrialFields | undefined> {
    const values = bound.parameters ? 'sent apart' : this.#shaping.map(bound.valueSql).join();
    if (this.#known?.values === values) return this.#known.fields;
    const { statement } = this.#prepared;
    const { source, edits, hasStandIn } = planTrial(bound, this.#prepared, routes);
    // Named in the error if that source is down.
    const nodes = [...routes]
      .flatMap(([{ table }, shards]) => shards.map((shard) => nodeAt(table, shard)))
      .filter((node) => node.source === source);
    let list;
    try {
      list = (await server.describe({ source, nodes, sql: bound.sendable(statement.root, edits).sql })).columns;
    } catch (error) {
      // The run would not find a mistake in grouping.
      if (isMistake(error) && !isGroupingError(error)) return undefined;
      throw error;
    }
    list = list.map((column) => this.#logical(column, source));
    const fields = { list, complete: !hasStandIn && !(bound.parameters && this.#shaping.length > 0) };
    this.#known = { values, fields };
    return fields;
  }

  #logical(column: Column, source: string): Column {
    const isShard = (node: Node): boolean => node.source === source && node.table === column.facts.orgTable;
    const owner = this.#prepared.analysis.refs.find(({ table }) => table.listed && table.nodes.some(isShard));
    return owner ? column.with({ orgTable: owner.table.name, schema: this.#database }) : column;
  }
}
