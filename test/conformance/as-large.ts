import { thresholds } from '../../src/router/plan/select/thresholds.ts';

/** Gives tiny tables the plans of large ones. Returns what undoes that. */
export function planAsLarge() {
  const usual = { ...thresholds };
  Object.assign(thresholds, {
    fewRows: 2,
    shareFor: (even) => Math.ceil(even) + 1,
    leastRowsSpared: 1,
    mostRowsApart: 0,
  });
  return () => void Object.assign(thresholds, usual);
}
