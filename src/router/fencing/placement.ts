import { quoteName, type Value } from '../../mysql/quote.js';
import { zip } from '../../zip.js';
import { followsParent } from '../catalog/family.js';
import type { Key } from '../catalog/placement.js';
import type { ShardKey } from '../catalog/shard-key.js';
import type { ParentLink } from '../catalog/table.js';
import type { Job } from './job.js';

/** Says where a job's rows are, and where they belong. */
export class Placement {
  /** The new shards that the job fills. */
  readonly filled: readonly number[];
  readonly #job: Job;
  readonly #parent: Placement | undefined;

  constructor(job: Job) {
    this.#job = job;
    this.#parent = followsParent(job.after) ? new Placement(job.peer(job.after.parent)) : undefined;
    this.filled = [...job.state.to.nodes.keys()].slice(job.kept);
  }

  /** Selects from an old shard the value that decides a row's new place. For a child, an ancestor has it. */
  keySql(shard: number, qualifier = quoteName(this.#job.oldNode(shard).table)): string {
    const { key } = this.#job;
    return this.#ofParent('keySql', shard, qualifier) ?? (key ? `${qualifier}.${quoteName(key.column.name)}` : 'NULL');
  }

  /** The condition that no link on the way up from a row is NULL. The way may end at a parent that is missing. */
  isLinkedSql(shard: number, qualifier = quoteName(this.#job.oldNode(shard).table)): string {
    const above = this.#ofParent('isLinkedSql', shard, qualifier);
    const own = this.#job.after.link?.columns.map((name) => `${qualifier}.${quoteName(name)} IS NOT NULL`);
    return above && own ? `${own.join(' AND ')} AND IFNULL(${above}, TRUE)` : 'TRUE';
  }

  /** A subquery that asks the same of a child's parent row. */
  #ofParent(what: 'keySql' | 'isLinkedSql', shard: number, qualifier: string): string | undefined {
    const { link } = this.#job.after;
    if (!this.#parent || !link) return undefined;
    const parent = this.#parent.#job;
    const at = parent.oldNodeBeside(this.#job, shard);
    const alias = `segmint_${parent.state.job}`;
    return `(SELECT ${this.#parent[what](at, alias)} FROM ${quoteName(parent.oldNode(at).table)} AS ${alias}
      WHERE ${linkSql(link, qualifier, alias)} LIMIT 1)`;
  }

  /** Selects the value for `belong`, and then that for `homesOf`. */
  keysSql(
    shard: number,
    qualifier = quoteName(this.#job.oldNode(shard).table),
    key = this.keySql(shard, qualifier),
  ): string {
    const { oldKey } = this.#job;
    return `${oldKey ? `${qualifier}.${quoteName(oldKey.column.name)}` : 'NULL'}, ${key}`;
  }

  /** The same with a join to the parent, which costs half as much as a subquery. By its primary key, it repeats no row. */
  joinedKeysSql(shard: number, qualifier: string): { items: string; join: string } {
    const { link } = this.#job.after;
    const parent = this.#parent && this.#parent.#job;
    const key = parent?.schema.primaryKey.map(({ name }) => name);
    if (!parent || !link || link.parentColumns.join() !== key?.join())
      return { items: this.keysSql(shard, qualifier), join: '' };
    const at = parent.oldNodeBeside(this.#job, shard);
    const alias = 'segmint_parent';
    return {
      items: this.keysSql(shard, qualifier, this.#parent?.keySql(at, alias)),
      join: `LEFT JOIN ${quoteName(parent.oldNode(at).table)} AS ${alias} FORCE INDEX (PRIMARY) ON ${linkSql(link, qualifier, alias)}`,
    };
  }

  /** The new shards of each row, by its `keySql`. A NULL key has none, and a child without a parent has the first. */
  async homesOf(values: readonly unknown[]): Promise<(readonly number[])[]> {
    if (this.#parent) return (await this.#parent.homesOf(values)).map((homes) => (homes.length > 0 ? homes : [0]));
    const { key } = this.#job;
    if (!key) return values.map(() => this.filled);
    return (await shardsOf(key, values)).map((shard) => (shard === undefined ? [] : [shard]));
  }

  /** Whether each of these values of the old shard key, if there is one, belongs in an old shard. */
  async belong(shard: number, values: readonly unknown[]): Promise<boolean[]> {
    const { oldKey } = this.#job;
    return oldKey ? (await shardsOf(oldKey, values)).map((each) => each === shard) : values.map(() => true);
  }
}

/** The condition that joins a child's rows to their parents. The qualifiers are quoted. */
export function linkSql({ columns, parentColumns }: ParentLink, child: string, parent: string): string {
  return zip(columns, parentColumns)
    .map(([own, theirs]) => `${child}.${quoteName(own)} = ${parent}.${quoteName(theirs)}`)
    .join(' AND ');
}

async function shardsOf(key: ShardKey, values: readonly unknown[]): Promise<(number | undefined)[]> {
  const read = values.map((value) => key.type.read(value as Value));
  const shards = await key.shardsOf(read.filter((each): each is Key => each !== undefined));
  let at = 0;
  return read.map((each) => (each === undefined ? undefined : shards[at++]));
}
