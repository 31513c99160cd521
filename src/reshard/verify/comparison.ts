import { quoteName } from '../../mysql/quote.js';
import { queryOnce } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import type { Job, Node } from '../../router/shard-io.js';
import { settle } from '../../settle.js';
import { newShardsOf } from '../plan/new-shards.js';

export interface Mismatch {
  /** A row is `misplaced` when its shard key belongs in another table, or nowhere. */
  readonly kind: 'missing' | 'extra' | 'changed' | 'misplaced';
  readonly identity: Identity;
  readonly node: Node;
  /** The new shard that holds the wrong row, if one does. */
  readonly foundIn?: number;
}

type Row = [identity: Identity, key: unknown, digest: string, own: unknown];

const pageRows = 10_000;

/** Compares some of one old shard's rows with the new tables, by a hash of every column. */
export class Comparison {
  readonly #job: Job;
  readonly #shard: number;

  constructor(job: Job, shard: number) {
    this.#job = job;
    this.#shard = shard;
  }

  /** The old shard's first rows that meet a condition. */
  oldRows(condition: string, limit = pageRows): Promise<Row[]> {
    const node = this.#job.oldNode(this.#shard);
    return this.#read(node, condition, limit, this.#job.ownRows(this.#shard, quoteName(node.table)));
  }

  /** What differs, a batch at a time. `rows` must be all of the old shard's that meet `condition`. */
  async *mismatches(rows: readonly Row[], condition: string): AsyncGenerator<Mismatch[]> {
    const job = this.#job;
    const { to } = job.state;
    const homes = await job.homesOf(
      this.#shard,
      rows.map(([, key]) => key),
    );
    const expected = new Map<Identity, { home: number; digest: string }>();
    const found: Mismatch[] = [];
    for (const [at, [identity, , digest, own]] of rows.entries()) {
      const home = homes[at];
      const stays = Number(own) === 1;
      if (home === undefined || (home < job.kept && !stays))
        found.push({ kind: 'misplaced', identity, node: job.oldNode(this.#shard) });
      else if (home < job.kept) continue;
      else if (stays) found.push({ kind: 'missing', identity, node: job.newNode(home) });
      else expected.set(identity, { home, digest });
    }
    const reported = new Set(found.map(({ identity }) => identity));
    yield found;

    let open = newShardsOf(job, this.#shard).map((home) => ({ home, after: undefined as Identity | undefined }));
    while (open.length > 0) {
      const pages = await settle(
        open.map(async ({ home, after }) => ({
          home,
          page: await this.#read(job.newNode(home), `(${condition}) AND ${job.format.between(after)}`, pageRows),
        })),
      );
      const wrong: Mismatch[] = [];
      for (const { home, page } of pages) {
        const node = job.newNode(home);
        const unexpected = page.filter(([identity, , digest]) => {
          const old = expected.get(identity);
          if (old?.home !== home) return true;
          expected.delete(identity);
          if (old.digest !== digest) wrong.push({ kind: 'changed', identity, node, foundIn: home });
          return false;
        });
        const places = await job.place(unexpected.map(([, key]) => key));
        for (const [at, [identity]] of unexpected.entries()) {
          const place = places[at];
          // Under jump hash every old shard feeds this table. Each answers for its own rows, and the first for strays.
          if (place?.to === home) {
            if (place.from === this.#shard && !reported.has(identity))
              wrong.push({ kind: 'extra', identity, node, foundIn: home });
          } else if (this.#shard === 0 || to.algorithm !== 'jump')
            wrong.push({ kind: 'misplaced', identity, node, foundIn: home });
        }
      }
      yield wrong;
      open = pages.flatMap(({ home, page }) => (page.length < pageRows ? [] : { home, after: page.at(-1)?.[0] }));
    }
    yield Array.from(expected, ([identity, { home }]) => ({ kind: 'missing', identity, node: job.newNode(home) }));
  }

  #read(node: Node, condition: string, limit: number, own = '0'): Promise<Row[]> {
    const { format, state } = this.#job;
    return queryOnce<Row[]>(
      this.#job.sourceOf(node),
      `SELECT ${format.identity}, ${quoteName(state.to.shardKey)}, ${format.digest}, ${own} FROM ${quoteName(node.table)}
        WHERE ${condition} ORDER BY ${format.order} LIMIT ${limit}`,
    );
  }
}
