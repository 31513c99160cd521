import { readFile } from 'node:fs/promises';
import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { messageOf, SegmintError } from '../../errors.js';
import { checkShardFile, type ShardFile, type ShardSettings } from './check-shard-file.js';

/** Reads a shard file, or the same settings as an object. A mistake is reported with its line. */
export async function loadShardFile(config: string | ShardSettings): Promise<ShardFile> {
  const mistake = (where: string, problem: string): never => {
    throw new SegmintError('SEGMINT_BAD_CONFIG', `${where}: ${problem}`);
  };
  const named = (path: readonly (string | number)[], problem: string): string => `${path.join('.')} ${problem}`.trim();
  if (typeof config !== 'string')
    return checkShardFile(config, (path, problem) => mistake('Shard settings', named(path, problem)));

  const text = await readFile(config, 'utf8').catch((error) => mistake(config, messageOf(error)));
  if (text.includes('\0')) mistake(config, 'save the file as UTF-8');
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${config}, line ${lineCounter.linePos(offset).line}`;
  // A pretty error quotes the line, which may hold a password.
  const document = parseDocument(text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n'), {
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const hint = text.includes('\u00a0') ? '. The file has no-break spaces, which YAML does not take for spaces' : '';
  for (const error of document.errors) mistake(at(error.pos[0]), error.message + hint);

  return checkShardFile(document.toJS(), (path, problem) => {
    let offset = 0;
    for (const [depth, step] of path.entries()) {
      const parent = document.getIn(path.slice(0, depth), true);
      const node = isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key
        : document.getIn(path.slice(0, depth + 1), true);
      if (isNode(node)) offset = node.range?.[0] ?? offset;
    }
    return mistake(at(offset), named(path, problem));
  });
}
