import { mysqlError } from '../../mysql/errors.js';
import { markers } from '../../mysql/protocol/constants.js';
import type { Peer } from './peer.js';

/** Asks a client for one of its files, and gives the bytes as they come. What is not taken is read and dropped. */
export async function* readLocalFile({ channel, spelling: { set } }: Peer, name: string): AsyncGenerator<Buffer> {
  channel.writer.begin().integer(markers.localFile, 1).bytes(set.encode(name)).end();
  void channel.flush();
  let chunk: Buffer | undefined;
  try {
    while ((chunk = await channel.read())?.length) yield chunk;
  } finally {
    while (chunk?.length) chunk = await channel.read();
  }
  // Only an empty packet ends a file. Without it the rows so far must not be kept.
  if (!chunk) throw mysqlError('ER_NET_READ_INTERRUPTED', 'The client left before the end of its file');
}
