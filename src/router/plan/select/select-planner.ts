import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { setsLastInsertId } from '../../sql/functions.js';
import { hasUnknownCalls } from '../../sql/portable.js';
import { singleTarget } from '../colocation.js';
import { commandFor } from '../command.js';
import { lockingOf } from '../lock.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { finishWhole, planFinish } from './plan-finish.js';
import { planFirstRows } from './plan-first-rows.js';
import { planMerge } from './plan-merge.js';
import { planPage } from './plan-page.js';
import { planShares } from './plan-shares.js';
import { pointReadTest } from './point-read.js';
import type { ReadOptions, ReadPlan } from './read-plan.js';
import { Splitter } from './split/splitter.js';

/** Chooses the cheapest exact way to run each call of a SELECT, however its rows are to be read. */
export function selectPlanner(
  prepared: Prepared<Query>,
): (bound: Bound, routes: Routes, options: ReadOptions) => ReadPlan {
  const { root } = prepared.statement;
  const mayWrite = hasUnknownCalls(root);
  const locking = lockingOf(root);
  // Locks must be taken in order, and the session's LAST_INSERT_ID is taken back once the statement has ended.
  const cannotStream = locking !== undefined || setsLastInsertId(root);
  const isPointRead = pointReadTest(prepared);
  let made: Splitter | undefined;
  const splitter = (): Splitter => (made ??= new Splitter(prepared));

  const wayFor = (bound: Bound, routes: Routes, options: ReadOptions): Pick<ReadPlan, 'way' | 'shares'> => {
    if (options.use === 'page') return { way: planPage(bound, prepared, options) };
    const target = !options.apart && !options.byKey && singleTarget(routes, prepared.firstSource);
    if (target) {
      const command = commandFor(bound, prepared, target);
      if (options.use === 'store') return { way: finishWhole({ ...command, mayWrite }, splitter()) };
      const sent = mayWrite ? { ...command, mayWrite } : command;
      return { way: { kind: 'single', command: sent, isPointRead: isPointRead(bound.values) } };
    }
    const split = splitter().split(bound, routes, options);
    const merge = planMerge(split, options);
    const asksTwice = merge && new Set(merge.steps.map(({ source }) => source)).size < merge.steps.length;
    const wouldTear = asksTwice && options.noSnapshot && !locking && splitter().canCopy;
    const shares = planShares(split, options, (other) => splitter().split(bound, routes, other));
    return { way: merge && !wouldTear ? merge : planFinish(split, options), shares };
  };

  const probesFor = (way: ReadPlan['way'], bound: Bound, routes: Routes, options: ReadOptions): ReadPlan['probes'] =>
    way.kind === 'finish' &&
    (way.inputs.length > 1 || way.inputs[0]?.movesEachRow) &&
    !options.sizes &&
    splitter().canChooseBySize(options)
      ? splitter().probes(bound, routes, way.last.source)
      : undefined;

  const whole = (bound: Bound, routes: Routes, options: ReadOptions): ReadPlan => {
    const { way, shares } = wayFor(bound, routes, options);
    const spreadsLocks = locking && way.kind !== 'single' && !options.use;
    return {
      kind: 'read',
      way,
      shares,
      locking,
      probes: probesFor(way, bound, routes, options),
      firstRows: spreadsLocks ? planFirstRows(bound, prepared, options) : undefined,
    };
  };

  return (bound, routes, options) => {
    if (options.use !== 'stream') return whole(bound, routes, options);
    // A transaction's connection must be free while the rows are taken, but what needs the real table can't leave it.
    const apart = options.inTransaction === true;
    if (cannotStream || (apart && !splitter().canCopy && singleTarget(routes, prepared.firstSource)))
      return { ...whole(bound, routes, { ...options, use: undefined }), readsWhole: true };
    const { way } = wayFor(bound, routes, { ...options, apart });
    return { kind: 'read', way, probes: probesFor(way, bound, routes, options) };
  };
}
