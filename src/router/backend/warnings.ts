import { warnsOfValue } from '../../mysql/warnings.js';
import { asText, type Link } from './link.js';

interface Command {
  execute(packet?: { isEOF(): boolean; eofWarningCount(): number }, connection?: unknown): boolean;
}

/**
 * Gives the function that adds a finished query's first warning to `warnings`. mysql2 drops the count that ends a result set, so it is read
 * from the packet: SHOW WARNINGS alone would cost a round trip, and may list those of an earlier statement.
 */
export function watchWarnings(link: Link, sent: object, warnings: string[]): () => Promise<void> {
  const command = sent as Command;
  const execute = command.execute.bind(command);
  let count = 0;
  command.execute = (packet, connection) => {
    if (packet?.isEOF()) count = packet.eofWarningCount();
    return execute(packet, connection);
  };
  return async () => {
    if (count === 0) return;
    const [listed] = await link.query<string[][]>('SHOW WARNINGS', asText);
    // The list is empty when another statement has come between.
    const first =
      listed.length === 0 ? 'its text is lost' : listed.find(([level, code]) => warnsOfValue(level, Number(code)))?.[2];
    if (first) warnings.push(first);
  };
}
