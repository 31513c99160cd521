import { reopensTemporaryTables } from '../../../mysql/temporary-tables.js';
import type { Answer } from '../../backend/link.js';
import type { Node } from '../../catalog/table.js';
import type { Call } from '../../execute/call.js';
import type { Ref } from '../../plan/analysis.js';
import type { Command } from '../../plan/command.js';
import { refuse } from '../../refuse.js';
import type { Expr } from '../../sql/ast.js';
import type { Edit } from '../../sql/splice.js';
import { findAll, unwrap } from '../../sql/walk.js';
import { CteCopies } from '../split/cte-copies.js';
import { canInline, inline, type Relation, type RelationColumn } from '../split/relation.js';
import { sortedBy } from '../split/row-order.js';
import type { Split, Splitter } from '../split/splitter.js';
import { refuseStoredFunctions } from '../stored-functions.js';
import { type Gathered, gatherRest, gatherSmall, keyCondition } from './gather.js';
import { Scratch, scratchName } from './scratch.js';
import { asStep, hasLongRows, nodesOf, type ReadCommand } from './send.js';

/** One source runs the rest of a statement: over its own rows where it can, and over copies of the others. */
export class Finish {
  /** The relations that must be copied to temporary tables. */
  readonly shipped: readonly Relation[];
  readonly #call: Call;
  readonly #splitter: Splitter;
  readonly #split: Split;
  #cteCopies: CteCopies | undefined;

  /** `apart` keeps it off the transaction's connection, even when one source holds every row. */
  constructor(call: Call, splitter: Splitter, split: Split, apart = false) {
    this.#call = call;
    this.#splitter = splitter;
    this.#split = split;
    const { home, relations, foreign } = split;
    const isLocal = (relation: Relation): boolean =>
      !relation.retyped &&
      relation.branches.every(({ source }) => source === home) &&
      (relation.branches.length === 1 || (canInline(relation, relation.branches) && !relation.locks));
    const remote = relations.filter((relation) => !isLocal(relation));
    // Temporary tables are on another connection, which is outside the transaction.
    const all =
      (remote.length > 0 || apart) && (call.transaction !== undefined || relations.some(({ locks }) => locks));
    if (all && foreign[0])
      refuse(`${foreign[0].table.name}, which is missing or in another database, beside shards in a transaction`);
    this.shipped = all ? relations : remote;
  }

  /** The last step, once the shipped and `gathered` relations are in their temporary tables. */
  command(gathered: Gathered = new Map()): ReadCommand {
    const copied = [...this.shipped, ...gathered.keys()];
    const { home, relations } = this.#split;
    const inPlace = new Map<Ref, Node>();
    const edits = (copy: number): Edit[] =>
      relations.flatMap((relation, at) => {
        if (copied.includes(relation)) return relation.edits(this.#call, scratchName(at, copy));
        if (relation.branches.length > 1 || relation.byKey) {
          const union = inline(relation, relation.branches, keyCondition(relation, gathered));
          return relation.edits(this.#call, sortedBy(relation.order ?? [], union, 'segmint_rows'));
        }
        for (const [ref, node] of relation.branches[0]!.nodes) inPlace.set(ref, node);
        return [];
      });
    const nodes = nodesOf(relations.flatMap((relation) => (copied.includes(relation) ? [] : relation.branches)));
    return {
      source: home,
      nodes,
      mayWrite: this.#splitter.mayWrite,
      sortsLongRows: relations.some(hasLongRows),
      ...this.#splitter.rest(this.#call, edits, inPlace, this.#cteCopies),
    };
  }

  async run(): Promise<Answer> {
    const call = this.#call;
    const gathered = await this.gatherSmall();
    if (this.shipped.length + gathered.size === 0) return call.read(await asStep(call, this.command()), call.options);
    await gatherRest(call, this.shipped, gathered);
    const scratch = await this.open('scratch');
    try {
      const { sql, values } = await this.fill(scratch, gathered);
      return await call.shards
        .readOn(scratch.link, { source: '', nodes: [], sql, values }, call.options)
        .finally(() => {
          if (values && !scratch.link.done) scratch.link.raw.unprepare({ ...call.options, sql } as unknown as string);
        });
    } finally {
      void scratch.release();
    }
  }

  gatherSmall(): Promise<Gathered> {
    const { relations } = this.#split;
    // A union has no indexes, so it gains from keys as much as what is shipped.
    const unions = this.#call.transaction ? [] : relations.filter(({ branches }) => branches.length > 1);
    return gatherSmall(this.#call, relations, [...this.shipped, ...unions]);
  }

  async open(lane: 'scratch' | 'held'): Promise<Scratch> {
    if (this.#call.transaction) await refuseStoredFunctions(this.#call);
    const source = this.#call.shards.sources.get(this.#split.home);
    if (!source.facts || !reopensTemporaryTables(source.facts.flavor))
      this.#cteCopies = new CteCopies(this.#splitter.prepared.analysis);
    return new Scratch(await source.acquire(lane), this.#split.relations, this.#joinedColumns());
  }

  /** Copies what was gathered, and gives the last step. */
  async fill(scratch: Scratch, gathered: Gathered): Promise<Command> {
    for (const [relation, shipment] of gathered) await scratch.add(relation, shipment);
    await scratch.seal(({ span }) => this.#cteCopies?.countAt(span) ?? 1);
    const command = this.command(gathered);
    for (const node of command.nodes) this.#call.shards.touched.add(node);
    return asStep(this.#call, command);
  }

  /** Which columns get an index. Without one, a join of copies would compare every pair of rows. */
  #joinedColumns(): (column: RelationColumn) => boolean {
    const { root } = this.#splitter.prepared.statement;
    if (this.#split.top && this.#split.relations.length === 1) return () => false;
    const joins = findAll(root, 'join');
    const compared = findAll(root, 'operation').flatMap(({ operator, operands }): Expr[] => {
      if (!/^(=|<=>|(NOT )?IN)$/.test(operator) || operands.some(({ kind }) => kind === 'literal' || kind === 'param'))
        return [];
      return operands.flatMap((operand) =>
        operand.kind === 'subquery' && operand.query.body.kind === 'select'
          ? operand.query.body.items.map(({ expr }) => expr)
          : operand,
      );
    });
    const columns = compared.map(unwrap).flatMap((expr) => (expr.kind === 'column' ? expr.name : []));
    const names = new Set([...columns, ...joins.flatMap(({ using }) => using ?? [])].map((name) => name.toLowerCase()));
    return ({ name }) => names.has(name.toLowerCase()) || joins.some(({ natural }) => natural);
  }
}
