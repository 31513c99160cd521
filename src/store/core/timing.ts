export const DAY_MS = 86_400_000;

export const HEARTBEAT_MS = 1000;
/** A node silent for this long is taken for dead where a mistake can cost no duplicate. */
export const SILENT_AFTER_MS = 5000;
/** A pause of the process that is longer than this is noticed, and the node can't vouch for that time. */
export const PAUSE_MS = 1250;
/** A node that is neither paused nor cut off from the store is heard at least this often. */
export const HEARD_WITHIN_MS = 2 * PAUSE_MS;
/** A node that has not been heard for this long, by its own clock, issues nothing from the blocks that it holds. */
export const TENURE_MS = 30 * 60_000;
/** After this long by the store's clock, an advance no longer waits for it. The difference allows for drift. */
export const DEAD_AFTER_MS = 35 * 60_000;
