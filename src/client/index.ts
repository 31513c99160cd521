export { type ErrorCode, SegmintError } from '../errors.js';
export type { CallOptions, Daily, Ids, Sequence, TagState } from '../ids.js';
export { createClient } from './client.js';
export type { ClientOptions } from './client-options.js';
