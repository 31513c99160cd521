import type { Tag } from './tag-settings.js';

export const WARN_AT_USED = 0.8;

/** What to do about a tag that is near its end. */
export function headroomMend({ tag, daily, scrambled }: Tag): string {
  return daily || scrambled
    ? "This tag's range can't grow. Move to a new tag with a larger one"
    : `Widen the column, then run "segmint tag create ${tag} --max <new max>"`;
}
