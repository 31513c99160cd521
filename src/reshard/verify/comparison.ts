import { quoteName } from '../../mysql/quote.js';
import { queryOnce, readEach } from '../../mysql/reshard-connection.js';
import type { Identity, RowFormat } from '../../mysql/row-format.js';
import type { Job, Node } from '../../router/shard-io.js';
import { zip } from '../../zip.js';

export interface Mismatch {
  /** A row is `misplaced` when its shard key belongs in another table, or nowhere. */
  readonly kind: 'missing' | 'extra' | 'changed' | 'misplaced';
  readonly identity: Identity;
  readonly node: Node;
  /** The old shard that has the row, if one does. */
  readonly shard?: number;
  /** The new shard that holds the wrong row, if one does. */
  readonly foundIn?: number;
}

type Row = [identity: Identity, digest: string, oldKey: unknown, key: unknown, own: unknown];

/** An old or a new table. */
interface Side {
  readonly isOld: boolean;
  readonly shard: number;
  readonly node: Node;
  readonly format: RowFormat;
  /** Selects the rest of a row. */
  readonly items: string;
  /** How many of a batch's rows it should have. */
  readonly share: number;
}

type Page = [Side, Row[]];

/** Compares all of the old tables with all of the new, a range of primary keys at a time, by a hash of every column. */
export class Comparison {
  readonly #job: Job;
  readonly #sides: Side[];

  constructor(job: Job, batchRows: number) {
    const { placement, formats, readShards, key, after } = job;
    this.#job = job;
    const old = readShards.map((shard): Side => {
      const node = job.oldNode(shard);
      const items = `${placement.keysSql(shard)}, ${job.ownRows(shard, quoteName(node.table))}`;
      return { isOld: true, shard, node, format: formats.old, items, share: Math.ceil(batchRows / readShards.length) };
    });
    const items = `NULL, ${key ? quoteName(key.column.name) : 'NULL'}`;
    const share = Math.ceil(batchRows / (after.broadcast ? 1 : after.nodes.length));
    const made = placement.filled.map((shard) => ({ shard, node: job.newNode(shard), format: formats.new }));
    this.#sides = [...old, ...made.map((side) => ({ ...side, isOld: false, items, share }))];
  }

  /** What differs in each range, and how many old rows it has. One table's rows say where a range ends. */
  async *ranges(): AsyncGenerator<{ rows: number; found: Mismatch[] }> {
    let [pilot] = this.#sides;
    let after: Identity | undefined;
    while (pilot) {
      let last = await this.#endOf(pilot, after);
      let pages: Page[];
      for (;;) {
        pages = await this.#read((format) => format.between(after, last), mostOf);
        const [side, rows] = pages.find(([each, { length }]) => length === mostOf(each)) ?? [];
        if (!side || !rows) break;
        [pilot, last] = [side, rows[side.share - 1]?.[0]];
      }
      const rows = pages.reduce((sum, [{ isOld }, { length }]) => sum + (isOld ? length : 0), 0);
      yield { rows, found: await this.#compare(pages) };
      if (!(after = last)) return;
    }
  }

  /** What differs in some rows. */
  async mismatches(identities: readonly Identity[]): Promise<Mismatch[]> {
    const matching = (format: RowFormat): string => format.matching(identities).join(' OR ');
    return this.#compare(await this.#read(matching, () => Number.MAX_SAFE_INTEGER));
  }

  async #endOf({ node, format, share }: Side, after: Identity | undefined): Promise<Identity | undefined> {
    const [row] = await queryOnce<[Identity][]>(
      this.#job.sourceOf(node),
      `SELECT ${format.identity} FROM ${quoteName(node.table)} WHERE ${format.between(after)}
        ORDER BY ${format.order} LIMIT ${share - 1}, 1`,
    );
    return row?.[0];
  }

  async #read(where: (format: RowFormat) => string, limitOf: (side: Side) => number): Promise<Page[]> {
    const reads = this.#sides.map((side) => ({
      source: this.#job.sourceOf(side.node),
      sql: `SELECT ${side.format.identity}, ${side.format.digest}, ${side.items} FROM ${quoteName(side.node.table)}
        WHERE ${where(side.format)} ORDER BY ${side.format.order} LIMIT ${limitOf(side)}`,
    }));
    return zip(this.#sides, await readEach<Row>(reads));
  }

  /** The old tables come first. */
  async #compare(pages: readonly Page[]): Promise<Mismatch[]> {
    const job = this.#job;
    const found: Mismatch[] = [];
    const expected = new Map(job.placement.filled.map((home) => [home, new Map<Identity, [number, string]>()]));
    for (const [{ isOld, shard, node }, rows] of pages) {
      if (!isOld) {
        found.push(...(await this.#compareNew(shard, rows, expected.get(shard) ?? new Map())));
        continue;
      }
      const belong = await job.placement.belong(
        shard,
        rows.map((row) => row[2]),
      );
      const homes = await job.placement.homesOf(rows.map((row) => row[3]));
      for (const [at, [identity, digest, , , own]] of rows.entries()) {
        const here = (belong[at] && homes[at]) || [];
        const stays = Number(own) === 1;
        if (here.length === 0 || (!stays && here.some((home) => home < job.kept)))
          found.push({ kind: 'misplaced', identity, node, shard });
        for (const home of here) {
          const awaited = expected.get(home);
          // Two old rows can't share a copy.
          if (awaited && (stays || awaited.has(identity)))
            found.push({ kind: 'missing', identity, node: job.newNode(home), shard });
          else awaited?.set(identity, [shard, digest]);
        }
      }
    }
    const reported = new Set(found.filter(({ kind }) => kind === 'missing').map(({ identity }) => identity));
    return found.filter(({ kind, identity }) => kind !== 'extra' || job.kept === 0 || !reported.has(identity));
  }

  async #compareNew(home: number, rows: Row[], expected: Map<Identity, [number, string]>): Promise<Mismatch[]> {
    const { key, placement } = this.#job;
    const node = this.#job.newNode(home);
    const found: Mismatch[] = [];
    const unexpected = rows.filter(([identity, digest]) => {
      const [shard, oldDigest] = expected.get(identity) ?? [];
      if (shard === undefined) return true;
      expected.delete(identity);
      if (oldDigest !== digest) found.push({ kind: 'changed', identity, node, shard, foundIn: home });
      return false;
    });
    const homes = key && (await placement.homesOf(unexpected.map((row) => row[3])));
    for (const [at, [identity]] of unexpected.entries())
      found.push({
        kind: homes?.[at]?.includes(home) === false ? 'misplaced' : 'extra',
        identity,
        node,
        foundIn: home,
      });
    for (const [identity, [shard]] of expected) found.push({ kind: 'missing', identity, node, shard });
    return found;
  }
}

/** A table that gives this many rows has too large a part of the range. */
function mostOf({ share }: Side): number {
  return 2 * share + 50;
}
