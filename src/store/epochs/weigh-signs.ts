import { HEARD_WITHIN_MS, SILENT_AFTER_MS } from '../core/timing.js';
import type { LastWrite } from '../dialects/dialect.js';
import type { Cause, Epoch, Look } from './epoch.js';

export interface Signs {
  readonly lineage: string;
  /** Undefined where the database has no such record. */
  readonly lastWrite: LastWrite | undefined;
}

export function isSameIncarnation({ stamp, tagStamp }: Epoch, { present }: Look): boolean {
  return stamp === present.stamp && tagStamp === present.tagStamp;
}

/** What has happened to the database since `epoch` was last written, if anything has. */
export function weighSigns(epoch: Epoch, look: Look, { lineage, lastWrite }: Signs): Cause | undefined {
  const isTime = typeof lastWrite === 'number';
  if (lineage !== epoch.lineage || (isTime && lastWrite > epoch.writtenMs)) return 'replaced';
  // A record that is well behind has missed some use of the store, and could have missed more.
  const isUnknown = lastWrite === 'unknown' || (isTime && lastWrite < epoch.writtenMs - SILENT_AFTER_MS);
  if (!isSameIncarnation(epoch, look)) return isUnknown ? 'replaced' : 'restarted';
  if (lastWrite === 'wiped') return 'replaced';
  // A node that is running would have noticed a loss by itself.
  return isUnknown && Math.abs(look.nowMs - epoch.aliveMs) > HEARD_WITHIN_MS ? 'restarted' : undefined;
}
