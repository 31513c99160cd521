import { mysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import { callerMaySetId } from '../catalog/check-table.js';
import { atomically, type Call, type LegacyPlan, withOneClock } from '../execute/call.js';
import { combine, type WriteHeader } from '../execute/header.js';
import type { Ref } from '../plan/analysis.js';
import { singleTarget } from '../plan/colocation.js';
import { type Command, commandFor, type Write } from '../plan/command.js';
import { explained, type Explanation } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import { writtenRefs } from '../plan/rewriter.js';
import type { Routes } from '../plan/routes.js';
import { refuse } from '../refuse.js';
import type { Change, Expr } from '../sql/ast.js';
import { callsAny, volatileFunctions } from '../sql/functions.js';
import { findAll } from '../sql/walk.js';
import { ByKeys } from './by-keys.js';
import { checkRowsStay, keyAssignments, planIdCheck } from './check-assignments.js';
import { planWholeCheck } from './check-whole.js';
import { mayDiffer, refuseIgnoreInCopies, takesVolatileDefault } from './copies.js';
import { type IdLookup, planIdLookup } from './find-by-id.js';
import { planInPlace } from './in-place.js';
import { usesClock } from './one-clock.js';
import { sendWrites } from './send-writes.js';
import { alwaysSafe } from './write-by-key.js';

/** An UPDATE or DELETE: as it stands on the shards where that is exact, and otherwise by the keys of its rows. */
export class ChangePlan implements LegacyPlan {
  readonly #prepared: Prepared<Change>;
  readonly #written: Ref[];
  readonly #anchor: Ref;
  readonly #newKeys: Expr[][];
  readonly #idChecks: ((call: Call) => void)[];
  readonly #clock: boolean;
  readonly #broadcasts: boolean;
  readonly #countsRows: boolean;
  readonly #inPlace: ReturnType<typeof planInPlace> | undefined;
  readonly #idLookup: IdLookup | undefined;
  readonly #checkWhole: ReturnType<typeof planWholeCheck>;
  readonly #readsWritten: boolean;
  #byKeys: ByKeys | undefined;

  constructor(prepared: Prepared<Change>) {
    const { analysis, statement } = prepared;
    const { root } = statement;
    this.#prepared = prepared;
    this.#written = writtenRefs(root, analysis).map((ref) => ref ?? unclearTarget(prepared));
    if (root.ignore) for (const { table } of this.#written) refuseIgnoreInCopies(table);
    const anchor = (this.#anchor = this.#written[0]!);
    this.#newKeys = this.#written.map((ref) => keyAssignments(analysis, ref, root.assignments));
    this.#idChecks = this.#written.flatMap((ref) => planIdCheck(analysis, ref, root.assignments) ?? []);
    this.#clock = usesClock(
      root,
      this.#written.map(({ table }) => table),
    );
    this.#broadcasts = this.#written.some(({ table }) => table.kind === 'broadcast');
    this.#countsRows = findAll(root, 'call').some(
      ({ name, args }) =>
        name === 'ROWNUM' || (name === 'RAND' && args.length > 0 && findAll(args, 'column').length === 0),
    );
    // A join may pair a row with any of its matches, and each copy could choose another.
    const copiesMayDiffer =
      this.#broadcasts &&
      (root.from.kind === 'join' ||
        mayDiffer(root) ||
        root.assignments.some((each) => takesVolatileDefault(anchor.table, each)));
    // A derived table is worked out once, and each shard would draw other values for it.
    const drawsOnce = callsAny([root.with, findAll(root, 'derived')], volatileFunctions);
    this.#inPlace = copiesMayDiffer || drawsOnce ? undefined : planInPlace(analysis, anchor, this.#written);
    this.#idLookup = planIdLookup(analysis, anchor);
    this.#checkWhole = planWholeCheck(prepared);
    this.#readsWritten = this.#written.some(
      (ref) => ref.table.kind === 'split' && analysis.refs.some((other) => other !== ref && other.table === ref.table),
    );
  }

  async run(call: Call): Promise<Answer> {
    for (const check of this.#idChecks) check(call);
    const routes = await call.route(this.#prepared);
    const lookups = this.#lookups(call, routes);
    if (lookups.length === 0) return this.#runOn(call, routes, routes.get(this.#anchor)!);
    const shards = await this.#idLookup!.run(call, lookups);
    const result = await this.#runOn(call, routes, shards);
    if (shards.length === 0 || (result[0] as WriteHeader).affectedRows !== 0 || !callerMaySetId(this.#anchor.table))
      return result;
    // Where callers choose IDs, the row may have been deleted and inserted under another key since the lookup.
    const now = await this.#idLookup!.run(call, lookups);
    return now.every((shard) => shards.includes(shard)) ? result : this.#runOn(call, routes, routes.get(this.#anchor)!);
  }

  async explain(call: Call): Promise<Explanation> {
    for (const check of this.#idChecks) check(call);
    const routes = await call.route(this.#prepared);
    const lookups = this.#lookups(call, routes);
    const shards = lookups.length > 0 ? await this.#idLookup!.run(call, lookups) : routes.get(this.#anchor)!;
    const writes = this.#asItStands(call, routes, shards);
    if (writes) {
      if (shards.length > 0) await this.#checkRowsStay(call, writes);
      const plan = this.#broadcasts ? 'every copy' : writes.length > 1 ? 'each shard' : 'single shard';
      return explained(lookups.length > 0 ? `find by ID, then ${plan}` : plan, [...lookups, ...writes]);
    }
    const { steps } = await call.explain(this.#keyed().selectSql(call));
    return { plan: 'lock the keys, then write by key', steps };
  }

  #lookups(call: Call, routes: Routes): Command[] {
    const shards = routes.get(this.#anchor)!;
    return (shards.length > 1 && this.#idLookup?.commands(call, shards)) || [];
  }

  async #runOn(call: Call, routes: Routes, shards: readonly number[]): Promise<Answer> {
    const send = async (current: Call, writes: Write[], meetsRows: boolean): Promise<Answer> => {
      if (meetsRows && this.#newKeys.some((keys) => keys.length > 0)) await this.#checkRowsStay(current, writes);
      return combine(await sendWrites(current, writes, { clock: this.#clock }));
    };
    const writes = this.#asItStands(call, routes, shards);
    // A server that is given two shards of one table takes them for two tables.
    if (!writes || this.#readsWritten) await this.#checkWhole(call);
    if (writes) return send(call, writes, shards.length > 0);
    const byKeys = this.#keyed();
    const change = async (inner: Call): Promise<Answer> => {
      const found = await byKeys.writes(inner);
      return found.length > 0 ? send(inner, found, true) : send(inner, [byKeys.writeOfNoRow(inner)], false);
    };
    const { source } = this.#anchor.table.nodes[routes.get(this.#anchor)![0]!]!;
    return this.#clock ? withOneClock(call, source, change) : atomically(call, change);
  }

  /** The statement itself for each of the anchor's shards, if that gives the right result. */
  #asItStands(call: Call, routes: Routes, shards: readonly number[]): Write[] | undefined {
    const prepared = this.#prepared;
    const { root } = prepared.statement;
    const single = !this.#broadcasts && singleTarget(routes, call.shards.sources.first.name);
    if (single) {
      const changes = this.#written.map((ref) => ({ table: ref.table, shard: routes.get(ref)![0]! }));
      return [{ ...commandFor(call.bound, prepared, single), changes }];
    }
    if (this.#countsRows)
      refuse('ROWNUM() or a seeded RAND() in a write to several shards, which would each count anew');
    if (shards.length === 0) return this.#meetingNoRow(call, routes);
    if (shards.length > 1 && (root.limit || (root.orderBy.length > 0 && root.returning.length > 0))) return undefined;
    return this.#inPlace?.(routes, shards)?.map((target) => ({
      ...commandFor(call.bound, prepared, target, shards.length > 1 ? [] : undefined),
      changes: this.#written.map(({ table }) => ({ table, shard: target.shard })),
    }));
  }

  /** When the ID is nowhere, a shard still checks the statement, but locks nothing. */
  #meetingNoRow(call: Call, routes: Routes): Write[] | undefined {
    const { where } = this.#prepared.statement.root;
    const [target] = this.#inPlace?.(routes, [routes.get(this.#anchor)![0]!]) ?? [];
    if (!target || !where) return undefined;
    const edits = [
      { start: where.start, end: where.start, text: ' FALSE AND (' },
      { start: where.end, end: where.end, text: ')' },
    ];
    const changes = [{ table: this.#anchor.table, shard: target.shard }];
    return [alwaysSafe(call, { ...commandFor(call.bound, this.#prepared, target, edits), changes })];
  }

  #keyed(): ByKeys {
    return (this.#byKeys ??= new ByKeys(this.#prepared, this.#written));
  }

  async #checkRowsStay(call: Call, writes: readonly Write[]): Promise<void> {
    for (const [index, ref] of this.#written.entries()) {
      const shards = writes.flatMap(({ changes }) =>
        changes.filter(({ table }) => table === ref.table).map(({ shard }) => shard),
      );
      await checkRowsStay(call, ref, this.#newKeys[index]!, shards);
    }
  }
}

function unclearTarget({ statement, analysis }: Prepared<Change>): never {
  const missing = analysis.refs.find(({ table, node }) => !table.schema && !node.schema);
  if (missing) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${missing.table.name}' doesn't exist`);
  const column = statement.root.assignments.find((each) => !analysis.owners.has(each.column))?.column;
  if (column) throw mysqlError('ER_BAD_FIELD_ERROR', `Unknown column '${column.name}' in 'field list'`);
  return refuse('a write to something other than a table of its FROM');
}
