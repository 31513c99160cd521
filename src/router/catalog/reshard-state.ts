import type { Algorithm } from './placement.js';
import type { IdRule, Node } from './table.js';

/** In order. The old layout is the authority until `finished`, and `rolling-back` may follow any phase before that. */
export type Phase =
  'preparing' | 'backfill' | 'verifying' | 'verified' | 'finishing' | 'finished' | 'cleaning' | 'rolling-back';

export interface Destination {
  readonly nodes: readonly Node[];
  readonly shardKey: string;
  readonly algorithm: Algorithm;
  readonly id?: IdRule | undefined;
}

/** What a table's record holds while it is being resharded. */
export interface ReshardState {
  /** Names the job's tables, triggers and fences, so that nothing left of one job can act on the next. */
  readonly job: string;
  readonly phase: Phase;
  readonly from: readonly Node[];
  readonly to: Destination;
  readonly readPercent: number;
  /** Of the table's columns when the job began. */
  readonly columnsDigest: string;
}

export function isFinished({ phase }: ReshardState): boolean {
  return phase === 'finished' || phase === 'cleaning';
}

/** Whether the runner may be about to lock the table, so that routers should hold new work back for it. */
export function isGated({ phase }: ReshardState): boolean {
  return phase === 'preparing' || phase === 'finishing' || phase === 'cleaning' || phase === 'rolling-back';
}
