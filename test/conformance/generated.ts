import { generateKeyedTables, keyedStatementMaker } from './generate-keys.ts';
import { statementMaker } from './generate-statements.ts';
import { generateTables } from './generate-tables.ts';
import { judge } from './judge.ts';
import { seeded } from './random.ts';
import { openRig } from './rig.ts';

/**
 * Makes one seed's tables with a source on each of `servers`, and gives `count` statements with their verdicts.
 * `withKeys` makes tables with unique keys across shards, and statements that collide on them.
 */
export async function* runGenerated(seed, servers, count, { withKeys = false, port = undefined } = {}) {
  const random = seeded(seed);
  const { fixture, rules, tables } = (withKeys ? generateKeyedTables : generateTables)(random, seed);
  const next = (withKeys ? keyedStatementMaker : statementMaker)(random, tables);
  const rig = await openRig(servers, fixture, rules, { port });
  try {
    for (let index = 0; index < count; index++) {
      const statement = next();
      yield { id: `seed ${seed} #${index}`, ...statement, ...(await judge(rig, statement)) };
    }
  } finally {
    await rig.close();
  }
}
