import { quoteName, quoteValue } from '../../mysql/quote.js';
import { queryOnce } from '../../mysql/reshard-connection.js';
import { type Job, type Node, nodeName } from '../../router/shard-io.js';

/** What a job would do. Past a sample of each shard, the figures are estimates. */
export interface Estimate {
  readonly table: string;
  readonly shards: { readonly from: number; readonly to: number };
  readonly shardKey: string | undefined;
  readonly algorithm: string | undefined;
  readonly rows: number;
  readonly rowsToMove: number;
  readonly moves: readonly { readonly from: string; readonly to: string; readonly rows: number }[];
  /** The disk that each source needs, on top of what it uses now. */
  readonly diskBytes: Readonly<Record<string, number>>;
}

const sampleRows = 10_000;
const countedRows = 2_000_000;

export async function estimate(job: Job): Promise<Estimate> {
  const { from, to } = job.state;
  const moves: Estimate['moves'][number][] = [];
  const diskBytes = Object.fromEntries(job.targets.map(({ source }) => [source, 0]));
  const length = job.schema.columns.map(({ name }) => `IFNULL(LENGTH(${quoteName(name)}), 0)`).join(' + ');
  let total = 0;
  for (const shard of job.readShards) {
    const node = job.oldNode(shard);
    const { rows, bytes } = await sizeOf(job, node);
    // Ten times as many rows as are kept are read, so that the sample is not only the oldest.
    const sample = await queryOnce(
      job.sourceOf(node),
      `SELECT ${job.placement.keySql(shard)}, ${length} FROM ${quoteName(node.table)}
        WHERE RAND() < ${Math.max(sampleRows / Math.max(rows, 1), 0.1)} LIMIT ${sampleRows}`,
    );
    const homes = await job.placement.homesOf(sample.map(([key]) => key));
    // The server's own figure lags behind a recent load.
    const rowBytes = Math.max(bytes / rows, sample.reduce((sum, [, size]) => sum + Number(size), 0) / sample.length);
    total += rows;
    for (const home of new Set(
      homes
        .flat()
        .filter((each) => each >= job.kept)
        .sort((a, b) => a - b),
    )) {
      const target = job.newNode(home);
      const moving = Math.round((rows * homes.filter((each) => each.includes(home)).length) / sample.length);
      moves.push({ from: nodeName(node), to: nodeName(target), rows: moving });
      diskBytes[target.source] = (diskBytes[target.source] ?? 0) + Math.round(moving * rowBytes);
    }
  }
  return {
    table: job.table.name,
    shards: { from: from.length, to: to.nodes.length },
    shardKey: to.shardKey,
    algorithm: to.algorithm,
    rows: total,
    rowsToMove: moves.reduce((sum, { rows }) => sum + rows, 0),
    moves,
    diskBytes,
  };
}

/** Rows are counted, unless the server's own figure says that would take long. */
export async function sizeOf(job: Job, node: Node): Promise<{ rows: number; bytes: number }> {
  const source = job.sourceOf(node);
  const [[rows, bytes] = []] = await queryOnce(
    source,
    `SELECT table_rows, data_length + index_length FROM information_schema.tables
      WHERE table_schema = DATABASE() AND table_name = ${quoteValue(node.table)}`,
  );
  const count =
    Number(rows) > countedRows
      ? rows
      : (await queryOnce<[[string]]>(source, `SELECT COUNT(*) FROM ${quoteName(node.table)}`))[0][0];
  return { rows: Number(count), bytes: Number(bytes) };
}
