import { hasCode } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import { identityOf } from '../../../mysql/row-identity.js';
import { withoutSafeUpdates } from '../../../mysql/safe-updates.js';
import { nodeAt } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Change } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { findAll } from '../../sql/walk.js';
import { type ShardTarget, singleTarget } from '../colocation.js';
import { commandFor, type Write, writeOf } from '../command.js';
import { ownValues } from '../own-values.js';
import type { Prepared } from '../prepared.js';
import { writtenRefs } from '../rewriter.js';
import { routeOf, type Routes } from '../routes.js';
import { idChangeOf, keyAssignments, type NewKey } from './assignments.js';
import { byKeyPlanner, numbersRows } from './by-key-planner.js';
import { refuseIgnoreInCopies, refuseVolatileDefaults } from './copies.js';
import { planIdLookups } from './id-lookups.js';
import { planInPlace } from './in-place.js';
import { effectOnKeys } from './key-effects.js';
import { usesClock } from './session-state.js';
import type { ByKeyStep, Refused, SendStep, WriteStep } from './write-plan.js';
import { planWriteTrial } from './write-trial.js';

/** An UPDATE or DELETE: as it stands on the shards where that is exact, and otherwise by the keys of its rows. */
export function changePlanner(prepared: Prepared<Change>): (bound: Bound, routes: Routes) => WriteStep {
  const { analysis, statement } = prepared;
  const { root } = statement;
  const written = writtenRefs(root, analysis).map((ref) => ref ?? unclearTarget(prepared));
  const anchor = written[0] ?? unclearTarget(prepared);
  const tables = written.map(({ table }) => table);
  for (const table of tables) {
    if (root.ignore) refuseIgnoreInCopies(table);
    refuseVolatileDefaults(table, root.assignments);
  }
  const keyValues = written.map((ref) => keyAssignments(analysis, ref, root.assignments));
  const idChanges = written.flatMap((ref) => idChangeOf(analysis, ref, root.assignments) ?? []);
  const changesEntries = written.some((ref) => effectOnKeys(prepared, ref));
  const clock = usesClock(root, tables);
  const broadcasts = tables.some(({ kind }) => kind === 'broadcast');
  const countsRows = findAll(root, 'call').some(
    ({ name, args }) =>
      name === 'ROWNUM' || (name === 'RAND' && args.length > 0 && findAll(args, 'column').length === 0),
  );
  // A server that is given two shards of one table takes them for two tables, so it would allow too much.
  const readsWritten = written.some(
    (ref) => ref.table.kind === 'split' && analysis.refs.some((other) => other !== ref && other.table === ref.table),
  );
  const oneShardOnly =
    root.limit !== undefined || (root.orderBy.length > 0 && root.returning.length > 0) || numbersRows(root, anchor);
  // Rows with no key can't be chosen first. With no order either, any rows will do.
  const { schema, kind } = anchor.table;
  const takesAnyRows = root.orderBy.length + root.returning.length === 0 && root.from.kind === 'table';
  const sharedLimit = takesAnyRows && kind === 'split' && schema && !identityOf(schema).unique ? root.limit : undefined;
  const inPlace = planInPlace(prepared, anchor, written);
  const idLookups = planIdLookups(analysis, anchor);
  let byKey: ReturnType<typeof byKeyPlanner> | undefined;

  return (bound, routes) => {
    const newKeys = keyValues.flatMap((keysOf) => keysOf(bound.values));
    const shards = routeOf(routes, anchor);
    const clockSource = clock ? nodeAt(anchor.table, shards[0]).source : undefined;
    const send = (writes: Write[]): SendStep => ({
      kind: 'send',
      writes,
      clockSource,
      trial: readsWritten ? planWriteTrial(bound, prepared, routes, written) : undefined,
      keyChange: newKeys.every((key) => plainlyStays(key, writes))
        ? undefined
        : { newKeys, moving: stepOrRefusal(keyed) },
    });
    const keyed = (): ByKeyStep => {
      if (countsRows) refuseCounting();
      const trial = planWriteTrial(bound, prepared, routes, written);
      const keyLookups =
        shards.length > 1 && anchor.table.key?.exact ? idLookups?.(bound.values, shards, 'key') : undefined;
      return { ...(byKey ??= byKeyPlanner(prepared, written))(bound, keyLookups), clockSource, trial };
    };
    if (
      changesEntries ||
      newKeys.some(({ value }) => value === undefined) ||
      idChanges.some((changes) => changes(bound.values))
    )
      return keyed();
    const writeOn = (target: ShardTarget, edits?: Edit[]): Write =>
      writeOf(
        commandFor(bound, prepared, target, edits),
        tables.map((table) => ({ table, shard: target.shard })),
      );

    const single = !broadcasts && singleTarget(routes, prepared.firstSource);
    if (single) {
      const changes = written.map((ref) => ({ table: ref.table, shard: routeOf(routes, ref)[0] }));
      return send([writeOf(commandFor(bound, prepared, single), changes)]);
    }
    if (countsRows) refuseCounting();
    const own = ownValues(analysis, bound, routes);
    const limit = sharedLimit?.count && newKeys.length === 0 ? Number(bound.text(sharedLimit.count)) : NaN;
    const inTurn = sharedLimit && limit >= 0 && shards.length > 1 && inPlace(routes, shards);
    if (inTurn) {
      const writes = inTurn.map((target) => writeOn(target, [...own(target.nodes), replacing(sharedLimit, '')]));
      return { ...send(writes), limit: Math.min(limit, Number.MAX_SAFE_INTEGER) };
    }
    const targets = shards.length > 1 && oneShardOnly ? undefined : inPlace(routes, shards);
    const { lookups = [], idCount = 0 } = (shards.length > 1 && idLookups?.(bound.values, shards, 'shard')) || {};
    if (lookups.length === 0 || !root.where) {
      // Written out, the statements for one source can travel together.
      return targets
        ? send(targets.map((target) => writeOn(target, shards.length > 1 ? own(target.nodes) : undefined)))
        : keyed();
    }

    const possible = targets ?? shards.flatMap((shard) => inPlace(routes, [shard]) ?? []);
    const found = send(
      possible.map((target) => {
        const edits = own(target.nodes);
        return writeOn(target, edits[0] && edits);
      }),
    );
    const meetingNoRow = [inserting(root.where.start, ' FALSE AND ('), inserting(root.where.end, ')')];
    const check = possible[0] && writeOn(possible[0], meetingNoRow);
    return {
      kind: 'find by ID',
      lookups,
      found,
      oneShardOnly,
      nowhere: check && {
        ...found,
        writes: [{ ...check, sql: withoutSafeUpdates(prepared.flavor, check.sql) }],
        keyChange: undefined,
      },
      otherwise: targets ? found : stepOrRefusal(keyed),
      idCount,
    };
  };
}

/** Saving a whole row gives the shard key the value that it has. Keys other than integers are placed when it runs. */
function plainlyStays({ table, value }: NewKey, writes: readonly Write[]): boolean {
  const { key } = table;
  const stored = key?.type.family === 'integer' ? key.type.read(value ?? null) : undefined;
  if (!key || stored === undefined || !key.type.fits(stored)) return false;
  const home = key.shardOf(stored);
  return writes.every(({ changes }) => changes.every((change) => change.table !== table || change.shard === home));
}

function refuseCounting(): never {
  return refuse('ROWNUM() or a seeded RAND() in a write to several shards, which would each count anew');
}

function stepOrRefusal(plan: () => ByKeyStep): ByKeyStep | Refused {
  try {
    return plan();
  } catch (error) {
    if (hasCode(error, 'SEGMINT_UNSUPPORTED_SQL')) return { kind: 'refused', message: error.message };
    throw error;
  }
}

function unclearTarget({ statement, analysis }: Prepared<Change>): never {
  const missing = analysis.refs.find(({ table, node }) => !table.schema && !node.schema);
  if (missing) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${missing.table.name}' doesn't exist`);
  const column = statement.root.assignments.find((each) => !analysis.owners.has(each.column))?.column;
  if (column) throw mysqlError('ER_BAD_FIELD_ERROR', `Unknown column '${column.name}' in 'field list'`);
  return refuse('a write to something other than a table of its FROM');
}
