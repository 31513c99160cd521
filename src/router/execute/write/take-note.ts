import { type NoteName, takeNoteSql } from '../../../mysql/carrying.js';
import { asText } from '../../backend/link.js';
import type { Shards } from '../shards.js';

/** Gives and clears what a write has left with `noteSql`, on the connection of the statement's transaction. */
export async function takeNote(shards: Shards, source: string, name: NoteName): Promise<string | undefined> {
  const [results] = await shards.read<(string | null)[][][]>({ source, nodes: [], sql: takeNoteSql(name) }, asText);
  return results[0]?.[0]?.[0] ?? undefined;
}
