import { isMysqlError, mysqlError } from '../../mysql/errors.js';
import type { Flavor } from '../../mysql/flavor.js';
import { explainAsTable, isSafeWithLimit } from '../../mysql/safe-updates.js';
import { checkOnly } from '../../mysql/write-checks.js';
import { asText } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import type { Prepared } from '../plan/prepared.js';
import { writtenRefs } from '../plan/rewriter.js';
import { planTrial } from '../plan/trial.js';
import type { Change, Insert } from '../sql/ast.js';
import { unknownCalls } from '../sql/portable.js';

const certainErrors = [
  'ER_UPDATE_TABLE_USED',
  'ER_WRONG_USAGE',
  'ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE',
  'ER_LOCK_DEADLOCK',
  'ER_LOCK_WAIT_TIMEOUT',
] as const;

/**
 * No server sees the whole of a write that runs in steps, so none would refuse it as it does for one table. This shows
 * the statement to one source, over one shard of each table, and changes no row.
 */
export function planWholeCheck(prepared: Prepared<Change | Insert>): (call: Call) => Promise<void> {
  const { statement, analysis } = prepared;
  const { root } = statement;
  let passed = false;
  return async (call) => {
    if (passed) return;
    const { source, edits, hasStandIn } = planTrial(
      call.bound,
      prepared,
      await call.route(prepared),
      writtenRefs(root, analysis)[0],
    );
    const sql = call.text(root, edits);
    // The first answer from a source also tells its flavor.
    const [settings] = await ask(call, source, 'SELECT @@sql_safe_updates + 0 AS safe');
    const { flavor } = call.shards.sources.get(source).facts!;
    const mustBeSafe = root.kind !== 'insert' && settings?.safe === '1';
    try {
      await ask(call, source, checkOnly(flavor, sql, unknownCalls(root).length > 0));
      if (mustBeSafe)
        await checkSafe(prepared as Prepared<Change>, flavor, () => ask(call, source, explainAsTable(flavor, sql)));
    } catch (error) {
      const { sqlState } = error as { sqlState?: string };
      // A stand-in has no types or keys, and one shard's values are not the table's: either may cause an error.
      const mayBeOurs = /^2[12]/.test(sqlState ?? '') || hasStandIn;
      if (!sqlState || !mayBeOurs || isMysqlError(error, ...certainErrors)) throw error;
    }
    // Whether it is safe depends on its values.
    passed = !mustBeSafe;
  };
}

/** Under `sql_safe_updates`, fails a statement that has no key to find the rows that it changes. */
async function checkSafe(
  { statement: { root }, analysis }: Prepared<Change>,
  flavor: Flavor,
  explain: () => Promise<Record<string, string>[]>,
): Promise<void> {
  const names = writtenRefs(root, analysis).flatMap((ref) => [
    ref!.alias,
    ...ref!.table.nodes.map(({ table }) => table),
  ]);
  const scans = (step: Record<string, string>): boolean =>
    step.id === '1' && names.includes(step.table!) && /^(ALL|index)$/.test(step.type!) && !step.possible_keys;
  const safe = root.limit
    ? isSafeWithLimit(flavor, root.kind, root.where !== undefined)
    : !(await explain()).some(scans);
  if (safe) return;
  throw mysqlError(
    'ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE',
    'You are using safe update mode and you tried to update a table without a WHERE that uses a KEY column.',
  );
}

async function ask(call: Call, source: string, sql: string): Promise<Record<string, string>[]> {
  const options = { ...asText, rowsAsArray: false };
  return (await call.read<Record<string, string>[]>({ source, nodes: [], sql }, options))[0];
}
