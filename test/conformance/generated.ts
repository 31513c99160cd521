import { familyStatementMaker, generateFamily } from './generate-families.ts';
import { generateKeyedTables, keyedStatementMaker } from './generate-keys.ts';
import { statementMaker } from './generate-statements.ts';
import { generateTables } from './generate-tables.ts';
import { judge } from './judge.ts';
import { seeded } from './random.ts';
import { openRig } from './rig.ts';

/**
 * Makes one seed's tables with a source on each of `servers`, and gives `count` statements with their verdicts.
 * `withKeys` makes tables with unique keys across shards, and statements that collide on them. `withParents` makes
 * tables that live with their parents.
 */
export async function* runGenerated(
  seed,
  servers,
  count,
  { withKeys = false, withParents = false, port = undefined } = {},
) {
  const random = seeded(seed);
  const [generate, maker] = withParents
    ? [generateFamily, familyStatementMaker]
    : withKeys
      ? [generateKeyedTables, keyedStatementMaker]
      : [generateTables, statementMaker];
  const { fixture, rules, tables } = generate(random, seed);
  const next = maker(random, tables);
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
