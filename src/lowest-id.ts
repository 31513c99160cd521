import type { TagState } from './ids.js';

/** No lease from now on gives a lower ID. A scrambled tag can give any of its range, however far its counter is. */
export function lowestIdOf({ scrambled, start, counter }: TagState): bigint {
  return scrambled ? start : counter;
}

/** Why a daily or scrambled tag can't number a column whose IDs lie below `floor`, which no advance would mend. */
export function explainOverlap(tag: string, state: TagState, column: string, floor: bigint): string {
  const mend = state.daily
    ? 'Use a daily tag with more digits'
    : `Make a new scrambled tag with --start ${floor} or more`;
  return `${column} needs IDs from ${floor} on, but the tag ${tag} can give any from ${lowestIdOf(state)}. ${mend}`;
}
