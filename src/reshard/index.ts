export { cleanUpReshard } from './cutover/cleanup.js';
export type { Estimate } from './plan/estimate.js';
export { finishReshard } from './cutover/finish.js';
export { rollBackReshard, type RollbackResult } from './rollback.js';
export { dryRunReshard, startMove, startReshard } from './start.js';
export { reshardStatus, type ReshardStatus, reshardStatuses } from './status.js';
export { switchReads, verifyReshard, type VerifyResult } from './verify/verify.js';
export type { TagStore } from './cutover/numbering.js';
