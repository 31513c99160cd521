import { bundles } from '../../../bundles.js';
import { findRepeatedSql, keepInstantsSql } from '../../../mysql/values/storing.js';
import { asText } from '../../backend/link.js';
import type { Shards } from '../shards.js';

/**
 * Where a literal can't name the second run of an hour that the time zone repeats, each source is given a temporary
 * table of those instants. Takes TIMESTAMPs as their codec reads them, and gives the seconds of those that are in it.
 */
export async function repeatedInstants(seconds: readonly Buffer[], shards: Shards): Promise<ReadonlySet<string>> {
  const ask = async (source: string, sql: string): Promise<string[][]> =>
    (await shards.read<string[][]>({ source, nodes: [], sql }, asText))[0];
  const repeated = new Set<string>();
  for (const some of bundles(new Set(seconds.map(String)), () => 1, 10_000))
    for (const found of (await ask(shards.touchedSource, findRepeatedSql(some))).flat()) repeated.add(found);
  for (const { name } of repeated.size > 0 ? shards.sources.all : []) await ask(name, keepInstantsSql(repeated));
  return repeated;
}
