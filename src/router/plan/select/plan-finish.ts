import type { Edit } from '../../sql/splice.js';
import type { Command } from '../command.js';
import { slotText } from '../slots.js';
import { derivedTable, isCombined, type Part, planInput } from './plan-input.js';
import { planMoves } from './plan-moves.js';
import type { FinishRead, ReadOptions, Replanning, Slot, Step } from './read-plan.js';
import type { CteCopies } from './split/cte-copies.js';
import type { Branch } from './split/relation.js';
import type { Split, Splitter } from './split/splitter.js';
import { nodesOf, stepOf } from './step.js';

const leadingGrowth = 8;

export function planFinish(split: Split, options: ReadOptions): FinishRead {
  const { splitter, relations, leading, bound } = split;
  const moves = planMoves(split, options);
  const { shipped, suppliers, turns, locks } = moves;
  const copies = shipped.length + suppliers.length > 0 ? splitter.cteCopies() : undefined;
  const parts: Part[] = [];
  for (const relation of turns.keys()) parts.push(planInput(relation, parts, { split, options, moves, copies }));
  parts.sort((a, b) => a.input.number - b.input.number);
  const way = relations.some(({ joins }) => joins) ? 'send' : isCombined(split) ? 'combine' : 'gather';
  const again = (changes: ReadOptions): Replanning => ({
    bound: bound.with(splitter.prepared.statement),
    next: { ...options, showsFields: false, ...changes },
  });
  return {
    kind: 'finish',
    name: leading ? 'first rows' : shipped.length === 0 ? 'one source' : way,
    inputs: parts.map(({ input }) => input),
    last: lastStep(
      split,
      parts.filter(({ relation }) => !relation.role),
      copies,
    ),
    locks,
    unknownCalls: splitter.unknownCalls,
    leading: leading && {
      fetched: leading.fetched,
      wanted: leading.wanted,
      ...again({ leadingRows: leading.fetched * leadingGrowth }),
    },
    unsent: parts.some(({ input }) => input.form === 'literals') ? again({ sendsNothing: true }) : undefined,
  };
}

/** For a caller that needs a last step, where the whole statement can be that. */
export function finishWhole(command: Command, { unknownCalls }: Splitter): FinishRead {
  const last = { ...command, sql: [command.sql], hints: '', sortsLongRows: false, copiesDates: 'none' as const };
  return { kind: 'finish', name: 'one source', inputs: [], last, locks: false, unknownCalls };
}

function lastStep(split: Split, parts: readonly Part[], copies: CteCopies | undefined): Step {
  const { bound, splitter, home, relations } = split;
  const isBareTable = ({ relation, input }: Part): boolean =>
    input.copied === 'never' && relation.branches.length === 1 && !relation.byKey;
  const bare = parts.filter(isBareTable).flatMap(({ relation }) => relation.branches);
  const replaced = parts.filter((part) => !isBareTable(part));
  const edits = (copy: number): Edit[] =>
    replaced.flatMap(({ relation, input: { number, copied }, keys }) =>
      relation.edits(
        copied === 'never' ? derivedTable(relation, keys) : slotText<Slot>({ slot: 'rows', input: number, copy }),
      ),
    );
  const readHere = ({ relation: { branches }, input }: Part): readonly Branch[] =>
    input.copied !== 'always' ? branches : branches.filter(({ source }) => input.leavesOwnRows && source === home);
  const command = {
    source: home,
    nodes: nodesOf(parts.flatMap(readHere)),
    mayWrite: splitter.unknownCalls.length > 0,
    ...splitter.rest(bound, edits, new Map(bare.flatMap(({ nodes }) => [...nodes])), copies),
  };
  const isDerived = ({ input }: Part): boolean => input.form === 'derived';
  const inlined = replaced.filter(
    (part) => part.input.copied !== 'always' || part.relation.sortsItself || isDerived(part),
  );
  const step = stepOf(
    split,
    command,
    relations,
    inlined.map(({ relation }) => relation),
  );
  return { ...step, derivesCopies: replaced.some(isDerived) };
}
