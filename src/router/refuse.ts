import { SegmintError } from '../errors.js';

/** Refuses a statement that could not be run exactly. Call it before anything has changed, or inside `Shards.atomically`. */
export function refuse(construct: string): never {
  throw new SegmintError('SEGMINT_UNSUPPORTED_SQL', `Not supported: ${construct}`);
}
