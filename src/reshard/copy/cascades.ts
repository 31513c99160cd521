import { quoteName } from '../../mysql/quote.js';
import { columnOf, isInteger } from '../../mysql/schema.js';
import { followsParent, includesAll, type Job, linkSql, type ParentLink, refuse } from '../../router/shard-io.js';
import type { Move } from '../job/move.js';

/** What happens to a row: it is deleted, or some columns change. If it `moves`, its new shard may be another. */
type Change = 'delete' | { readonly columns: readonly string[]; readonly moves?: boolean };

/** A way by which a change to a row reaches the rows of a child, without firing their triggers. */
interface Tie extends ParentLink {
  readonly child: Job;
  /** The parent's columns whose change is passed on. */
  readonly watched: readonly string[];
  effectOf(change: Change): Change | undefined;
  readonly isFollowed?: boolean;
}

/** MySQL's own limit. */
const maxDepth = 15;
const maxPaths = 300;
const tableIsInUse = 1442;

/** Statements that a trigger runs only if a condition holds. */
export type Case = readonly [condition: string, statements: string];

/** What an old shard's triggers do for the rows that its changes reach. */
interface Reach {
  readonly beforeDelete: string;
  readonly beforeUpdate: readonly Case[];
  readonly afterUpdate: readonly Case[];
  readonly afterInsert: string;
}

/**
 * Queues the rows which a change to an old shard reaches: by a cascade, or because they live with their parent in the
 * new layout. Before the change it finds the rows as they were, and after it as they are.
 */
export function reachOf(move: Move, job: Job, shard: number): Reach {
  const ties = tiesFrom(move, job);
  // A foreign key and the link to a parent often lead to the same rows.
  const reach = (some: readonly Tie[], change: Change, row: string): string =>
    [...new Set(some.flatMap((tie) => queueing(move, job, shard, tie, change, row)))].join('');
  const onUpdate = (row: string): Case[] =>
    ties.map((tie) => [differs(job, tie.watched), reach([tie], { columns: tie.watched }, row)]);
  const followed = ties.filter(({ isFollowed }) => isFollowed);
  const holds = parentLocks(move, job, shard);
  // Rows that no cascade rewrites are still as they were after the update, which saves it a trigger.
  const rewrites = ties.some(({ isFollowed, watched }) => !isFollowed && watched.length > 0);
  return {
    beforeDelete: reach(ties, 'delete', 'OLD'),
    beforeUpdate: rewrites ? onUpdate('OLD') : [],
    afterUpdate: [
      ...(rewrites ? [] : onUpdate('OLD')),
      ...onUpdate('NEW'),
      ...holds.map(({ tie, sql }): Case => [differs(job, tie.columns), sql]),
    ],
    // Its children may have come first.
    afterInsert:
      when([['NOT @@foreign_key_checks', reach(followed, 'delete', 'NEW')]]) + holds.map(({ sql }) => sql).join(''),
  };
}

/**
 * A row that is being added must keep its parent from changing, or neither would queue it. A foreign key to another
 * index than the primary key locks only the parent's entry there.
 */
function parentLocks(move: Move, child: Job, shard: number): { tie: Tie; sql: string }[] {
  return move.jobs.flatMap((parent) => {
    const key = parent.schema.primaryKey.map(({ name }) => name);
    const table = (): string => quoteName(parent.oldNode(parent.oldNodeBeside(child, shard)).table);
    return tiesFrom(move, parent)
      .filter((tie) => tie.child === child && (tie.effectOf('delete') || tie.watched.length > 0))
      .filter(({ parentColumns }) => parentColumns.join() !== key.join())
      .map((tie) => ({
        tie,
        sql: `BEGIN DECLARE segmint_count INT; SELECT COUNT(*) INTO segmint_count FROM ${table()} AS entry
          STRAIGHT_JOIN ${table()} AS held FORCE INDEX (PRIMARY) ON ${linkSql({ columns: key, parentColumns: key }, 'entry', 'held')}
          WHERE ${linkSql(tie, 'NEW', 'entry')} LOCK IN SHARE MODE; END;`,
      }));
  });
}

function tiesFrom(move: Move, parent: Job): Tie[] {
  return move.jobs.flatMap((child) => {
    const { source } = child.oldNode(0);
    const cascades = child.schema.foreignKeys
      .filter((key) => parent.state.from.some((node) => node.source === source && node.table === key.parent))
      .map(({ columns, parentColumns, cascadesDelete, setsNull, rewrites }): Tie => {
        const watched = rewrites ? parentColumns : [];
        const effectOf = (change: Change): Change | undefined => {
          if (change !== 'delete') return overlap(change.columns, watched) ? { columns } : undefined;
          return cascadesDelete ? 'delete' : setsNull ? { columns } : undefined;
        };
        return { child, columns, parentColumns, watched, effectOf };
      });
    const { link } = child.after;
    if (!link || !followsParent(child.after) || child.after.parent !== parent.table.name) return cascades;
    const placing = parent.key ? [parent.key.column.name] : (parent.after.link?.columns ?? []);
    const watched = [...link.parentColumns, ...placing];
    const effectOf = (change: Change): Change | undefined =>
      change === 'delete' || change.moves || overlap(change.columns, watched)
        ? { columns: [], moves: true }
        : undefined;
    return [...cascades, { child, ...link, watched, effectOf, isFollowed: true }];
  });
}

/** A statement for each table and shard that a change reaches, which joins the way there from the trigger's `row`. */
function queueing(move: Move, top: Job, topShard: number, first: Tie, cause: Change, row: string): string[] {
  let paths = 0;
  const walk = (parent: Job, at: number, tie: Tie, change: Change, joins: string[], conditions: string[]): string[] => {
    const { child } = tie;
    const effect = tie.effectOf(change);
    if (!effect || joins.length === maxDepth) return [];
    const shards = [...child.state.from.keys()].filter((shard) => parent.oldNodeBeside(child, shard) === at);
    if (at === 0 && ++paths > maxPaths)
      refuse(
        `resharding ${top.table.name}, whose cascades branch into more than ${maxPaths} paths; drop one meanwhile`,
      );
    return shards.flatMap((shard) => {
      const alias = `segmint_${joins.length}`;
      const from = [...joins, `${quoteName(child.oldNode(shard).table)} AS ${alias}`];
      const where = [...conditions, linkSql(tie, alias, joins.length > 0 ? `segmint_${joins.length - 1}` : row)];
      const further = tiesFrom(move, child).flatMap((next) => walk(child, shard, next, effect, from, where));
      if (!child.readShards.includes(shard) && further.length === 0) return [];
      const identity = child.format.identityColumns.map(({ name }) => `${alias}.${quoteName(name)}`);
      const insert = `INSERT INTO ${child.queue.name} SELECT UUID_SHORT(), ${child.table.broadcast ? 0 : shard}, 0, NULL, ${identity.join()}
        FROM ${from.join(' STRAIGHT_JOIN ')} WHERE ${where.join(' AND ')}`;
      return [further.length > 0 ? lockingOut(insert) : `${insert} LOCK IN SHARE MODE;`, ...further];
    });
  };
  return walk(top, topShard, first, cause, [], []);
}

/**
 * Under READ COMMITTED only the lock on a row keeps it from gaining children after they were queued. A trigger can't
 * take that in a table which its own statement uses.
 */
function lockingOut(insert: string): string {
  return `BEGIN DECLARE CONTINUE HANDLER FOR ${tableIsInUse} ${insert} LOCK IN SHARE MODE; ${insert} FOR UPDATE; END;`;
}

/** Text is compared by its bytes, as a cascade does. A generated column may not be worked out yet. */
export function differs({ schema }: Job, columns: readonly string[]): string {
  const tests = columns.map((name) => {
    const { generated, dataType = '' } = columnOf(schema, name) ?? {};
    const [old, now] = ['OLD', 'NEW']
      .map((row) => `${row}.${quoteName(name)}`)
      .map((value) => (isInteger({ dataType }) ? value : `CAST(${value} AS BINARY)`));
    return generated ? 'TRUE' : `NOT (${old} <=> ${now})`;
  });
  return tests.join(' OR ');
}

/** Each IF costs about as much as a small statement, so a row that meets no case passes only one. */
export function when(cases: readonly Case[]): string {
  const needed = cases.filter(([, statements]) => statements);
  const each = needed.map(([condition, statements]) => `IF ${condition} THEN ${statements} END IF;`).join('');
  const any = [...new Set(needed.map(([condition]) => condition))].join(' OR ');
  return needed.length > 1 ? `IF ${any} THEN ${each} END IF;` : each;
}

function overlap(some: readonly string[], others: readonly string[]): boolean {
  return some.some((name) => includesAll(others, [name]));
}
