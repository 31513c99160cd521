import type { ReshardState } from './table.js';

export function isFinished({ phase }: ReshardState): boolean {
  return phase === 'finished' || phase === 'cleaning';
}

/** Whether the runner may be about to lock the table, so that routers should hold new work back for it. */
export function isGated({ phase }: ReshardState): boolean {
  return phase === 'preparing' || phase === 'finishing' || phase === 'cleaning' || phase === 'rolling-back';
}
