/** What planning takes for small. The tests lower it, so that tiny tables get the plans of large ones. */
export const thresholds = {
  /** So many rows are moved without a thought. Their keys fit in memory, and in one condition. */
  fewRows: 5000,
  /** The most text that the tables of one statement may take, where they are sent as literals. */
  maxLiteralBytes: 2 ** 23,
};
