import type { Command } from '../command.js';
import { explained, type Explanation } from '../explanation.js';
import { filled } from '../slots.js';
import {
  derivedCopy,
  type KeyMatch,
  limitSql,
  type ReadPlan,
  scratchName,
  type Slot,
  type Step,
  stepsToCopy,
} from './read-plan.js';

/** What each source is sent, without the limits on gathering. What is known only at run time is in angle brackets. */
export function describeRead({ way }: ReadPlan): Explanation {
  if (way.kind === 'single') return explained('single shard', [way.command]);
  if (way.kind === 'page') {
    const sql = filled(way.sql, ({ slot }) => (slot === 'items' ? way.items : `<${slot}>`));
    return explained('page', [{ source: '', nodes: [], sql }]);
  }
  const inputs = way.kind === 'finish' ? way.inputs : [];
  const tableOf = (input: number): string => inputs[input]?.sent?.table ?? scratchName(input, 0);
  const show = (slot: Slot): string => {
    if (slot.slot === 'limit') return limitSql(slot, Infinity);
    if (slot.slot === 'sent') return slot.table;
    const { matches = [], batches, copied, inPlace = [], leavesOwnRows } = inputs[slot.input] ?? {};
    if (slot.slot === 'keys') {
      const few = matches.filter(({ input }) => input !== batches?.match.input);
      const among = ({ sql, input }: KeyMatch, how: string): string =>
        `${sql} IN (<keys of ${tableOf(input)}, ${how}>)`;
      return [
        ...(batches ? [among(batches.match, 'in batches')] : []),
        ...few.map((match) => among(match, 'if few')),
      ].join(' AND ');
    }
    const table = scratchName(slot.input, slot.copy);
    if (leavesOwnRows) return derivedCopy(table, filled(inPlace, show));
    return copied === 'always' ? table : `<${table} if small, or else ${filled(inPlace, show)}>`;
  };
  const commandsOf = (steps: readonly Step[]): Command[] =>
    steps.map((step) => ({ ...step, sql: filled(step.sql, show) }));
  if (way.kind === 'merge') return explained('merge', commandsOf(way.steps));
  const fetches = inputs
    .toSorted((a, b) => a.turn - b.turn)
    .flatMap((input) => {
      const { number, steps, copied, expectedRows } = input;
      const rows = copied === 'always' && expectedRows ? { rows: Math.ceil(expectedRows / steps.length) } : {};
      const sent = stepsToCopy(input, way.last);
      return explained(way.name, commandsOf(sent)).steps.map((step) => ({ ...step, into: tableOf(number), ...rows }));
    });
  return { plan: way.name, steps: [...fetches, ...explained(way.name, commandsOf([way.last])).steps] };
}
