export { type Allocator, type AllocatorOptions, createAllocator } from './allocator/allocator.js';
export { type ErrorCode, SegmintError } from './errors.js';
export type { CallOptions, Daily, Ids, Sequence, TagState } from './ids.js';
export type { Logger } from './logger.js';
export type { DecodedId } from './numbering/numbering.js';
export type { Lease, Range } from './range.js';
export type { DecodedSnowflake } from './snowflake/snowflake-layout.js';
export type { Tag, TagSettings } from './store/tags/tag-settings.js';
