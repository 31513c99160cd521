import { hasCode, SegmintError } from '../../errors.js';
import { type Node, nodeName } from '../catalog/table.js';

/** Adds to the error of a source that is down which shards were needed there. */
export function namingShards(error: unknown, nodes: readonly Node[]): unknown {
  if (!hasCode(error, 'SEGMINT_UNAVAILABLE') || nodes.length === 0) return error;
  const names = nodes.slice(0, 8).map(nodeName).join(', ') + (nodes.length > 8 ? ', ...' : '');
  return new SegmintError(error.code, `${error.message} (needed for ${names})`, { cause: error.cause });
}

/** The same for an error that came before any of the steps was sent. */
export function namingShardsOfSteps(
  error: unknown,
  steps: readonly { readonly source: string; readonly nodes: readonly Node[] }[],
): unknown {
  if (!hasCode(error, 'SEGMINT_UNAVAILABLE') || error.message.includes('(needed for')) return error;
  const there = steps.filter(({ source }) => error.message.startsWith(`Source ${source} `));
  return namingShards(error, [...new Set(there.flatMap(({ nodes }) => nodes))]);
}
