import { Ledger } from '../support/ledger.ts';
import { segmint, startNode } from '../support/node.ts';

/**
 * A backup is restored twice while every node is stopped, so that only the database can tell. `backUp` gives the step
 * that restores. `meanwhile` happens just after the backup. With `isDeclared`, the operator runs the runbook's command.
 */
export async function restoreScenario(t, url, { backUp, meanwhile = () => {}, isDeclared = false, env = {} }) {
  const ledgers = { order: new Ledger(), late: new Ledger(), snowflakes: new Ledger() };
  const highest = { order: 0n, late: 0n };
  /** As an application does: it creates its tags each time that it starts. */
  async function serve(tags) {
    const node = await startNode(url, env);
    try {
      for (const tag of tags) {
        await node.call('PUT', `/v1/tags/${tag}`);
        const ids = await node.ids(tag, 50_000);
        t.ok(ids[0] > highest[tag] && ids[0] < 2 ** 29, `${tag} goes on from ${ids[0]}`);
        highest[tag] = ids.at(-1);
        ledgers[tag].add(ids, node.nodeId);
      }
      ledgers.snowflakes.add(await node.snowflakes(20_000), node.nodeId);
    } finally {
      await node.kill('SIGTERM');
    }
  }

  await serve(['order']);
  const restore = await backUp();
  await meanwhile();
  await serve(['order', 'late']);
  for (let round = 0; round < 2; round++) {
    await restore();
    if (isDeclared) t.has(await segmint(['store', 'restored'], { SEGMINT_DATABASE_URL: url, ...env }), { code: 0 });
    await serve(['order', 'late']);
  }
  for (const [name, ledger] of Object.entries(ledgers)) t.same(ledger.duplicates(), [], name);
}
