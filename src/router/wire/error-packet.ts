import { type ErrorCode, messageOf, SegmintError } from '../../errors.js';
import type { CharacterSet } from '../../mysql/character-set.js';
import { type MysqlCode, numberOf } from '../../mysql/errors.js';
import type { PacketWriter } from '../../mysql/protocol/packet-writer.js';
import { writeError } from '../../mysql/protocol/replies.js';

/** The nearest of MySQL's errors to each of ours. */
const nearest: Partial<Record<ErrorCode, MysqlCode>> = {
  SEGMINT_UNSUPPORTED_SQL: 'ER_NOT_SUPPORTED_YET',
  SEGMINT_INVALID_ARGUMENT: 'ER_WRONG_ARGUMENTS',
  SEGMINT_FORBIDDEN: 'ER_SPECIFIC_ACCESS_DENIED_ERROR',
  SEGMINT_EXHAUSTED: 'ER_AUTOINC_READ_FAILED',
  SEGMINT_TOO_LARGE: 'ER_TOO_BIG_SELECT',
  SEGMINT_UNAVAILABLE: 'ER_CONNECT_TO_FOREIGN_DATA_SOURCE',
  SEGMINT_OVERLOADED: 'ER_TOO_MANY_CONCURRENT_TRXS',
  SEGMINT_CLOSED: 'ER_SERVER_SHUTDOWN',
};

export function writeErrorOf(writer: PacketWriter, error: unknown, set?: CharacterSet): void {
  const { errno, sqlState } = error as { errno?: number; sqlState?: string };
  const own = (error instanceof SegmintError && nearest[error.code]) || 'ER_UNKNOWN_ERROR';
  const [number, state] = errno && sqlState ? [errno, sqlState] : numberOf(own);
  writeError(writer, number, state, set ? set.encode(messageOf(error)) : messageOf(error));
}
