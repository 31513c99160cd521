import { messageOf } from '../../errors.js';
import { differenceOfCopies } from '../catalog/compare-copies.js';
import type { Table } from '../catalog/table.js';
import type { Coordinator } from '../transaction/coordinator.js';
import { Reader } from '../transaction/reader.js';

/** What is wrong with the data on the sources, by the name of each check. */
export async function checkSources(router: Coordinator): Promise<Record<string, string[]>> {
  const { sources, snapshots, catalog } = router;
  const answers = await Promise.allSettled(sources.all.map((source) => source.control('DO 1')));
  const down = answers.flatMap((answer) => (answer.status === 'rejected' ? messageOf(answer.reason) : []));
  await snapshots.lostHalves.check();
  const differences = [];
  for (const table of down.length === 0 ? catalog.layout.tables.values() : [])
    if (table.kind === 'broadcast') differences.push(await compareCopies(router, table).catch(messageOf));
  return {
    sources: down,
    'transactions across sources': snapshots.lostHalves.losses.map(({ message }) => message),
    'broadcast tables': differences.flatMap((difference) => difference ?? []),
  };
}

async function compareCopies(router: Coordinator, table: Table): Promise<string | undefined> {
  if (!table.schema) return undefined;
  const reader = new Reader(router, 'reader');
  try {
    await reader.open(table.nodes.map(({ source }) => source));
    return await differenceOfCopies(table, table.schema, async ({ source }, sql) => {
      const [rows] = await (await reader.on(source)).query<{ count: unknown; digest: unknown }[]>(sql);
      return rows;
    });
  } finally {
    await reader.close();
  }
}
