/** What planning takes for small. The tests lower it, so that tiny tables get the plans of large ones. */
export const thresholds = {
  /** So many rows are moved without a thought. Their keys fit in memory, and in one condition. */
  fewRows: 5000,
  /** A read that is expected to move so many rows gives way to other statements. */
  heavyRows: 100_000,
  /** The rows to ask of a shard that has `even` of a LIMIT's on average. About one in ten thousand has so many by chance. */
  shareFor: (even: number): number => Math.ceil(even + 4 * Math.sqrt(even) + 2),
  /** Shares that spare fewer rows are not worth the risk of a second try. */
  leastRowsSpared: 200,
  /** Up to this LIMIT, a source's few shards are each asked by themselves. */
  mostRowsApart: 100,
  /** The most text that the tables of one statement may take, where they are sent as literals. */
  maxLiteralBytes: 2 ** 23,
};
