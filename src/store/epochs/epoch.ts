import type { StoreState } from '../core/store-record.js';
import type { RewindReason } from '../core/telemetry.js';
import { SILENT_AFTER_MS } from '../core/timing.js';

/** What can begin an epoch, from the least alarming to the most, with the reason that its skips are logged under. */
export const CAUSES = {
  /** The store is new, or was last used by a release that kept no epochs. */
  first: 'incarnation',
  /** Every node that was live found all of its own leases, and one of them had watched throughout. */
  vouched: 'vouched',
  /** The same server and tables, started again. A data folder that was put back looks the same. */
  restarted: 'restart',
  /** Another server, or tables that were made or filled anew. */
  replaced: 'incarnation',
  /** A node found its own heartbeat or lease missing. */
  lost: 'heartbeat',
  /** `segmint store restored`, minutes after it was last run. */
  redeclared: 'declared',
  declared: 'declared',
} satisfies Record<string, RewindReason>;

export type Cause = keyof typeof CAUSES;

const RANKS = Object.keys(CAUSES);

export function isAtLeast(cause: Cause, other: Cause): boolean {
  return RANKS.indexOf(cause) >= RANKS.indexOf(other);
}

/** A stretch of the database's life in which it is not known to have lost a commit. See sql/mysql/002-add-epochs.sql. */
export interface Epoch {
  readonly generation: string;
  readonly previous: string | undefined;
  readonly stamp: string;
  readonly tagStamp: string;
  readonly lineage: string;
  readonly cause: Cause;
  /** Nothing is leased until it is. From then on only the last two times change. */
  readonly isSettled: boolean;
  readonly sinceMs: number;
  readonly noticedMs: number;
  readonly doubtedMs: number;
  readonly aliveMs: number;
  readonly writtenMs: number;
}

/** The store's record, with the stamps that the database's present incarnation gives. */
export interface Look extends StoreState {
  readonly incarnation: string;
  readonly present: Pick<Epoch, 'stamp' | 'tagStamp'>;
  readonly tagIncarnation: string;
}

export interface Observation extends Look {
  readonly epoch: Epoch;
}

/** How much longer nodes get, after a rewind, to register again and to put back the tags that the store lost. */
export function graceLeftMs({ epoch, nowMs }: Observation): number {
  const ageMs = nowMs - epoch.doubtedMs;
  return ageMs < 0 ? 0 : Math.max(0, SILENT_AFTER_MS - ageMs);
}
