import { groupBy } from '../../../group-by.js';
import { quoteName } from '../../../mysql/quote.js';
import { codecOf } from '../../../mysql/values/index.js';
import { zip } from '../../../zip.js';
import { asBytes } from '../../backend/link.js';
import { type Child, parentOf } from '../../catalog/family.js';
import { nodeAt } from '../../catalog/table.js';
import type { Command } from '../../plan/command.js';
import type { Execution } from '../execution.js';
import { beyond, holding, type KeyValue } from '../keys/entry.js';
import { amongOwn } from '../keys/row-images.js';
import type { Shards } from '../shards.js';
import { Carrier } from '../write/carrier.js';
import { findParents, linkParts, lookOnEveryShard } from './find-homes.js';

const pageValues = 1000;

/** Of the values in a child's link, how many no parent row has, and how many had rows on the wrong shard. */
export interface Strays {
  orphaned: number;
  misplaced: number;
}

/** Brings the rows that have these values in their link to their parents, or else to each other. */
export function reunite(
  execution: Execution,
  child: Child,
  values: readonly KeyValue[],
  { mend = true } = {},
): Promise<Strays> {
  const { shards } = execution;
  const parts = linkParts(child);
  return shards.atomically(async () => {
    const seen = groupBy(await lookOnEveryShard(shards, child, parts, values), ([value]) => value);
    const homes = await findParents(shards, child, [...seen.keys()]);
    const moves = [...seen].flatMap(([value, places]) => {
      const to = homes.get(value) ?? Math.min(...places.map(([, shard]) => shard));
      return places.flatMap(([, from]) => (from === to ? [] : { value, from, to }));
    });
    await Carrier.lend(execution, async (carrier) => {
      for (const alike of mend ? groupBy(moves, ({ from, to }) => `${from} ${to}`).values() : []) {
        const [{ from, to }] = alike;
        for (const condition of holding(
          parts,
          alike.map(({ value }) => value),
        ))
          await carrier.bring(child, from, to, amongOwn(child, from, condition));
      }
      await carrier.finish([], { allMoved: true });
    });
    return { orphaned: seen.size - homes.size, misplaced: new Set(moves.map(({ value }) => value)).size };
  });
}

/** The same for every row that has no parent beside it. It reads the whole table, and locks only those rows. */
export async function reuniteAll(execution: Execution, child: Child, how: { mend?: boolean } = {}): Promise<Strays> {
  const { shards } = execution;
  const total = { orphaned: 0, misplaced: 0 };
  for (const shard of child.nodes.keys()) {
    let last: KeyValue | undefined;
    do {
      const [page] = await shards.readUncommitted<Buffer[][]>(
        straysOn(shards, child, shard, pageValues, last),
        asBytes,
      );
      const { orphaned, misplaced } = await reunite(execution, child, page, how);
      total.orphaned += orphaned;
      total.misplaced += misplaced;
      last = page[pageValues - 1];
    } while (last);
  }
  return total;
}

/** Reads the first values of a shard's links, `after` some value, that no parent row on that shard has. */
export function straysOn({ layout }: Shards, child: Child, shard: number, limit: number, after?: KeyValue): Command {
  const node = nodeAt(child, shard);
  const name = quoteName(node.table);
  const parts = linkParts(child).map((part) => ({ ...part, sql: `${name}.${part.sql}` }));
  const tests = [beyond(parts, after), ...parts.map(({ sql }) => `${sql} IS NOT NULL`)];
  const parent = parentOf(layout.tables, child);
  if (parent) {
    const from = quoteName(nodeAt(parent, shard).table);
    const same = zip(parts, child.link.parentColumns).map(
      ([{ sql }, column]) => `${from}.${quoteName(column)} = ${sql}`,
    );
    tests.push(`NOT EXISTS (SELECT 1 FROM ${from} WHERE ${amongOwn(parent, shard, same.join(' AND '))})`);
  }
  const columns = parts.map(({ sql }) => sql);
  const sql = `SELECT ${parts.map((part) => codecOf(part).select(part.sql))} FROM ${name}
    WHERE ${amongOwn(child, shard, tests.join(' AND '))} GROUP BY ${columns} ORDER BY ${columns} LIMIT ${limit}`;
  return { source: node.source, nodes: [node], sql };
}
