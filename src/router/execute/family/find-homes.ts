import { groupBy } from '../../../group-by.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { zip } from '../../../zip.js';
import { type Child, columnsNamed, keyToParent, parentOf } from '../../catalog/family.js';
import { type KeyPart, partOf } from '../../catalog/key-definition.js';
import { type Signpost, signpostOf } from '../../catalog/signpost.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { byHiddenTable, isWhole, type KeyValue, nameOf, partKeysOf } from '../keys/entry.js';
import { hiddenColumns } from '../keys/hidden-tables.js';
import type { Shards } from '../shards.js';
import { shardsOfStored } from '../write/stored-keys.js';
import { askForValues, type Look } from './ask-for-values.js';

/** A value of a child's link, and a shard. */
export type Sighting = readonly [KeyValue, number];

/** A parent that is not where it was seen may have moved away and back. */
const triesOnOneShard = 2;

/** The child's side of its link. With `names`, the same values in the columns of another table. */
export function linkParts(child: Child, names = child.link.columns): KeyPart[] {
  const parts = columnsNamed(child, child.link.columns).map((column) => partOf(column));
  return zip(parts, names).map(([part, name]) => ({ ...part, sql: quoteName(name) }));
}

export function checksForeignKeys({ sources }: Shards): boolean {
  return !/^'?(0|OFF)\b/i.test(sources.borrower.settings.variables.get('foreign_key_checks') ?? '');
}

export function mayHaveOrphans(shards: Shards, child: Child): boolean {
  return child.orphans !== undefined || !checksForeignKeys(shards);
}

/**
 * The shard for each of some rows, by the values of their link: the parent's, or without a parent that of the rows that
 * have the same value. Undefined for NULL in the link. `visited` is a shard whose rows don't count.
 */
export async function findHomes(
  shards: Shards,
  child: Child,
  rows: readonly (readonly (Buffer | null)[])[],
  visited?: number,
): Promise<(number | undefined)[]> {
  const names = rows.map(nameOf);
  const values = new Map(zip(names, rows).flatMap(([name, row]) => (isWhole(row) ? [[name, row as KeyValue]] : [])));
  const homes = await findParents(shards, child, [...values.values()]);
  const orphaned = mayHaveOrphans(shards, child) ? [...values.values()].filter((value) => !homes.has(value)) : [];
  for (const [value, shard] of await lookOnEveryShard(shards, child, linkParts(child), orphaned))
    if (shard !== visited) homes.set(value, shard);
  // Two that each add the first row for one missing parent must choose alike.
  return names.map((name) => values.get(name)).map((value) => value && (homes.get(value) ?? visited ?? 0));
}

/**
 * The shards of the parent rows that are there. Inside `atomically` they are locked, as their foreign key would lock
 * them, and so stay there. Outside, it is for the foreign key to tell that one has left.
 */
export async function findParents(
  shards: Shards,
  child: Child,
  values: readonly KeyValue[],
): Promise<Map<KeyValue, number>> {
  const { tables } = shards.layout;
  const parent = parentOf(tables, child);
  const named = tables.get(child.parent);
  // The statement is then run again with fresh definitions.
  if (!parent && named?.schema && keyToParent(child.schema, named))
    throw mysqlError('ER_TABLE_DEF_CHANGED', `The key of ${named.name} has changed; please retry transaction`);
  if (!parent || values.length === 0) return new Map();
  const parts = linkParts(child, child.link.parentColumns);
  const signpost = signpostOf(tables, child);
  let seen = signpost ? await follow(shards, child, signpost, values, 'quick') : [];
  const found = new Map(shards.transaction?.isInStatement ? [] : seen);
  const tries = new Map<string, number>();
  const isWorthTrying = ([value, shard]: Sighting): boolean => {
    const name = `${shard} ${nameOf(value)}`;
    const count = tries.get(name) ?? 0;
    tries.set(name, count + 1);
    return count < triesOnOneShard;
  };
  for (let missing = values; ;) {
    const questions = Array.from(
      groupBy(
        seen.filter(([value]) => !found.has(value)),
        ([, shard]) => shard,
      ),
      ([shard, here]) => ({ node: nodeAt(parent, shard), item: String(shard), values: here.map(([value]) => value) }),
    );
    for (const [value, shard] of await askForValues(shards, parts, questions, 'lock')) found.set(value, Number(shard));
    missing = missing.filter((value) => !found.has(value));
    if (missing.length === 0) return found;
    const sightings = await (signpost?.key && signpost.ancestor === parent
      ? follow(shards, child, signpost, missing, 'thorough')
      : lookOnEveryShard(shards, parent, parts, missing));
    seen = sightings.filter(isWorthTrying);
    if (seen.length === 0) return found;
  }
}

/** Where rows of a table have the values, or may come to have them. */
export async function lookOnEveryShard(
  shards: Shards,
  { nodes }: Table,
  parts: readonly KeyPart[],
  values: readonly KeyValue[],
): Promise<Sighting[]> {
  const questions = nodes.map((node, shard) => ({ node, item: String(shard), values }));
  const found = await askForValues(shards, parts, questions, 'thorough');
  return distinct(found.map(([value, shard]) => [value, Number(shard)]));
}

async function follow(
  shards: Shards,
  child: Child,
  { ancestor, key, columns }: Signpost,
  values: readonly KeyValue[],
  look: Look,
): Promise<Sighting[]> {
  const linked = columnsNamed(child, child.link.columns);
  const wholeOf = new Map(
    values.map((value): [KeyValue, KeyValue] => [
      columns.flatMap((column) => value[linked.indexOf(column)] ?? []),
      value,
    ]),
  );
  const asked = [...wholeOf.keys()];
  let owners: [KeyValue, Buffer][];
  if (key) {
    const placed = await byHiddenTable(key, asked, partKeysOf(key, asked));
    const questions = Array.from(placed, ([node, here]) => ({ node, item: 'owner', values: here }));
    const parts = zip(columns, hiddenColumns(key)).map(([column, { sql }]) => ({ ...partOf(column), sql }));
    owners = await askForValues(shards, parts, questions, look);
  } else {
    // A wrong guess for text in another character set costs only a look on every shard.
    const isKey = (bytes: Buffer): boolean => ancestor.key?.type.read(bytes.toString()) !== undefined;
    owners = asked.flatMap((value) => value.filter(isKey).map((bytes): [KeyValue, Buffer] => [value, bytes]));
  }
  const homes = await shardsOfStored(
    ancestor,
    owners.map(([, owner]) => owner),
  );
  return distinct(zip(owners, homes).map(([[value], shard]) => [wholeOf.get(value) ?? value, shard]));
}

function distinct(sightings: readonly Sighting[]): Sighting[] {
  return [...groupBy(sightings, ([value]) => value)].flatMap(([value, alike]) =>
    Array.from(new Set(alike.map(([, shard]) => shard)), (shard): Sighting => [value, shard]),
  );
}
