import type { LegacyPlan } from '../../execute/call.js';
import type { Bound } from '../../sql/bound.js';

export interface WritePlan {
  readonly kind: 'write';
  readonly bound: Bound;
  readonly legacy: LegacyPlan;
}
