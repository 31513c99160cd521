import { SegmintError } from '../../errors.js';

/** Something that has been giving out IDs, which a tag is to follow on from. */
export interface LegacyCounter {
  readonly name: string;
  /** Above every ID that it has given out. */
  readonly next: bigint;
  readonly max: bigint;
}

/** As given to `tag adopt`. */
export interface LegacyNames {
  sequence?: string | undefined;
  table?: string | undefined;
  column?: string | undefined;
  /** Of Redis. */
  key?: string | undefined;
}

export function unadoptable(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}
