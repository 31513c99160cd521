import { sameName, type Value } from '../../mysql/quote.js';
import { type Call, type LegacyPlan, write } from '../execute/call.js';
import { combine, type WriteHeader } from '../execute/header.js';
import { singleTarget } from '../plan/colocation.js';
import { commandFor, type Write } from '../plan/command.js';
import { explained } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import type { Insert } from '../sql/ast.js';
import { constantOf } from '../sql/constant-of.js';
import { isBlank, mayDropRows } from './insert-syntax.js';

/** An unsplit table that MySQL numbers takes the statement as it is, unless it reads rows from elsewhere. */
export function planWholeInsert(prepared: Prepared<Insert>, otherwise: () => LegacyPlan): LegacyPlan {
  const { root } = prepared.statement;
  const { table } = prepared.analysis.refs[0]!;
  const { source } = table.nodes[0]!;
  const auto = table.schema?.columns.find(({ autoIncrement }) => autoIncrement);
  const autoAt = (root.columns ?? table.schema?.columns ?? []).findIndex(({ name }) => sameName(name, auto?.name));
  const writesFor = async (call: Call): Promise<Write[] | undefined> => {
    const target = singleTarget(await call.route(prepared), source);
    return target && [{ ...commandFor(call.bound, prepared, target), changes: [{ table, shard: 0 }] }];
  };
  return {
    async explain(call) {
      const writes = await writesFor(call);
      return writes ? explained('single shard', writes) : otherwise().explain(call);
    },
    async run(call) {
      const writes = await writesFor(call);
      if (!writes) return otherwise().run(call);
      const result = combine(await write(call, writes));
      const header = result[0] as WriteHeader;
      if (!header.insertId) return result;
      const blank = root.rows.map((row) => isBlank(row.values[autoAt], call.values, true));
      if (blank.includes(true) || autoAt < 0) call.execution.generatedId = true;
      const step = call.shards.sources.get(source).facts!.autoIncrementStep;
      const given = root.rows.map((row, index) => (blank[index] ? null : constantOf(row.values[autoAt]!, call.values)));
      header.insertIds =
        mayDropRows(root) || root.query ? [String(header.insertId)] : idsOf(given, BigInt(header.insertId), step);
      return result;
    },
  };
}

/** MySQL tells only the first ID that it chose. The rest follow it, until a supplied one moves the counter. */
function idsOf(given: readonly (Value | undefined)[], first: bigint, step: bigint): string[] {
  const ids: string[] = [];
  let next: bigint | undefined = first;
  for (const value of given) {
    const id: bigint | undefined =
      value === null ? next : /^-?\d+$/.test(String(value)) ? BigInt(String(value)) : undefined;
    if (id === undefined) break;
    ids.push(String(id));
    if (value === null) next = id + step;
    else if (next !== undefined && id >= next) next = undefined;
  }
  return ids;
}
