import type { Codec } from './codec.js';
import { comparisons, printed, renderQuoted } from './printed.js';

const minParameterBytes = 16_384;
const hash = (sql: string): string => `SHA2(${sql}, 256)`;

/** SQL for exactly these bytes in a character set, which may be `binary`. */
export function stringLiteral(charset: string, bytes: Buffer, parameters?: Buffer[]): string {
  if (!parameters || bytes.length < minParameterBytes) return `_${charset} x'${bytes.toString('hex')}'`;
  parameters.push(bytes);
  return charset === 'binary' ? 'CAST(? AS BINARY)' : `CONVERT(CAST(? AS BINARY) USING ${charset})`;
}

/** Text travels in its own character set, since some characters of sjis and others don't come back from Unicode. */
export function string(charset: string, maxBytes: number): Codec {
  const introducer = charset === 'binary' ? '' : `_${charset} `;
  const render = (sql: string): string => `CONCAT('${introducer}X''', HEX(${sql}), '''')`;
  return {
    select: (sql) => `CAST(${sql} AS BINARY)`,
    maxBytes,
    accepts: () => true,
    literal: (bytes, _flavor, parameters) => stringLiteral(charset, bytes, parameters),
    needs: () => [],
    ...comparisons((bytes) => stringLiteral(charset, bytes)),
    render,
    renderKey: render,
    digest: maxBytes <= 1024 ? render : hash,
  };
}

/** BINARY and VARBINARY. */
export function binary(maxBytes: number): Codec {
  // The server sorts by no more than a value's first bytes.
  const order = maxBytes <= 255 ? { sql: (sql: string) => `HEX(${sql})`, parse: String } : undefined;
  return { ...string('binary', maxBytes), order };
}

/** MariaDB's JSON is such a column with a check, and only the result of the bare column says that it is JSON. */
export const longUnicodeText: Codec = { ...string('utf8mb4', Infinity), select: (sql) => sql };

/** MariaDB's UUID, INET4 and INET6. */
export function address(dataType: string): Codec {
  return printed(/^[\da-f:.-]+$/, (text) => `CAST('${text}' AS ${dataType})`, renderQuoted);
}
