import { fileURLToPath } from 'node:url';
import { loadSync, type MethodDefinition, type ServiceDefinition } from '@grpc/proto-loader';
import type { Lease } from '../../range.js';
import { encodeIds } from './encode-ids.js';
import { rememberRequests } from './known-requests.js';

export const SERVICE_NAME = 'segmint.v1.IdService';

/** Every request's shape. A field that was not sent is missing. */
export interface IdRequest {
  readonly tag?: string;
  readonly count?: number;
}

export const packageDefinition = loadSync('segmint/v1/id_service.proto', {
  includeDirs: [fileURLToPath(new URL('../../../proto', import.meta.url))],
});

const loaded = packageDefinition[SERVICE_NAME] as ServiceDefinition;

/** Handlers answer with ranges. They become IDs only as they are sent, so a queued response stays small. */
export const serviceDefinition = {
  Next: sending('Next', encodeIds),
  NextRanges: sending('NextRanges', encodeLease),
  NextSnowflakes: sending('NextSnowflakes', encodeIds),
  Stream: sending('Stream', encodeIds),
};

function sending<T extends object>(
  name: string,
  encode: (answer: T) => Buffer,
): MethodDefinition<object, T, object, object> {
  const method = loaded[name]!;
  return { ...method, requestDeserialize: rememberRequests(method.requestDeserialize), responseSerialize: encode };
}

function encodeLease({ ranges, ordered, expiresInMs }: Lease): Buffer {
  const message = { ranges: ranges.map((range) => ({ ...range, first: String(range.first) })), ordered, expiresInMs };
  return loaded.NextRanges!.responseSerialize(message);
}
