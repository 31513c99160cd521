import { isEnumOrSet } from '../../../mysql/values/operands.js';
import { ResultCopy } from '../../../mysql/values/result-copy.js';
import type { Selection } from '../../plan/write/selection.js';
import type { Execution } from '../execution.js';
import type { LastStep } from '../read/last-step.js';
import { planRead } from '../read/plan-read.js';
import { withinLimits } from './within-limits.js';

/**
 * MySQL allows no temporary table in an XA branch, and a SELECT that calls a stored function or reads another database
 * can't leave its branch. So it runs there, and `send` is given an exact copy of its result on another connection.
 * Throws `refusal` if that is not the case.
 */
export async function withCopiedResult<T>(
  { sql: logical, columns }: Selection,
  execution: Execution,
  refusal: Error,
  send: (step: LastStep) => Promise<T>,
): Promise<T> {
  const { shards } = execution;
  const { way } = await planRead(execution, logical, {});
  if (way.kind !== 'single' || !shards.transaction) throw refusal;
  const { command } = way;
  const source = shards.sources.get(command.source);
  const [, described] = await shards.read({ ...command, values: [] }, { fieldsOnly: true });
  const fields = described.map(({ facts }) => facts);
  const targets = fields.map((field, at) => {
    const column = columns[at];
    if (column?.kind === 'operand' && !column.takesText && isEnumOrSet(field)) throw refusal;
    return column?.kind === 'stored' ? column.column : undefined;
  });
  const copy = new ResultCopy(fields, targets);
  const rows = await withinLimits(execution.limits, async (options, maxRows) => {
    const sql = copy.readSql(command.sql, maxRows);
    return (await shards.read<(Buffer | null)[][]>({ ...command, sql }, options))[0];
  });

  const link = await source.acquire('scratch');
  try {
    for (const sql of copy.loadSql(rows, source.flavor)) await link.query(sql);
    const query: LastStep['query'] = (sql, options, values) => link.query(sql, options, values);
    const result = await send({ source, query, after: async (head) => ({ sql: `${head} ${copy.selectSql}` }) });
    await link.query(copy.dropSql);
    link.release();
    return result;
  } finally {
    // After a failure it may still have other settings. This does nothing once it is released.
    link.destroy();
  }
}
