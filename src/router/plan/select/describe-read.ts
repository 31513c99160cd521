import { explained, type Explanation } from '../explanation.js';
import { filled } from '../slots.js';
import { limitSql, type ReadPlan, scratchName, type Slot } from './read-plan.js';

/** What each source is sent, without the limits on gathering. What is known only at run time is in angle brackets. */
export function describeRead({ way }: ReadPlan): Explanation {
  if (way.kind === 'single') return explained('single shard', [way.command]);
  if (way.kind === 'page') {
    const sql = filled(way.sql, ({ slot }) => (slot === 'items' ? way.items : `<${slot}>`));
    return explained('page', [{ source: '', nodes: [], sql }]);
  }
  const inputs = way.kind === 'finish' ? way.inputs : [];
  const show = (slot: Slot): string => {
    if (slot.slot === 'limit') return limitSql(slot, Infinity);
    const { matches = [], copied, inPlace = [] } = inputs[slot.input] ?? {};
    if (slot.slot === 'keys')
      return matches.map(({ sql, input }) => `${sql} IN (<keys of ${scratchName(input, 0)}, if few>)`).join(' AND ');
    const table = scratchName(slot.input, slot.copy);
    return copied === 'always' ? table : `<${table} if small, or else ${filled(inPlace, show)}>`;
  };
  const steps = way.kind === 'merge' ? way.steps : [...inputs.flatMap((input) => input.steps), way.last];
  const commands = steps.map((step) => ({ ...step, sql: filled(step.sql, show) }));
  return explained(way.kind === 'merge' ? 'merge' : way.name, commands);
}
