import { invariant, SegmintError } from '../../errors.js';
import type { Need } from './codec.js';
import { isCalendarDate } from './dates.js';
import { doubleLiteral } from './floats.js';
import { stringLiteral } from './strings.js';

/** The protocol's numbers for types, which an opaque member keeps with its bytes. */
const [varBinary, bit, fixedBinary] = [15, 16, 254];
const blobs = new Map([
  [249, 'TINYBLOB'],
  [250, 'MEDIUMBLOB'],
  [251, 'LONGBLOB'],
  [252, 'BLOB'],
]);

/**
 * Writes one document's typed members as SQL. Some types, such as BLOB and TIMESTAMP, have no literal and no CAST, so
 * only a column can give them. Those members pass through the columns of one JSON_TABLE, a row for each.
 */
export class JsonMembers {
  readonly needs = new Set<Need>();
  readonly #columnTypes: string[] = [];
  readonly #rows: { column: number; value: string | Buffer }[] = [];
  #hasLongTime = false;

  /** `type` is a JSON_TYPE, and `text` is how the document prints the member. */
  sqlOf(type: string, text: string): string {
    if (/^-?[\d.]+(e[-+]?\d+)?$/.test(text)) {
      if (type === 'DOUBLE') return doubleLiteral(text);
      if (type === 'DECIMAL') return text.includes('.') ? text : `${text}.`;
      return `CAST(${text} AS ${type === 'INTEGER' ? 'SIGNED' : 'UNSIGNED'})`;
    }
    const string = String(JSON.parse(text));
    const opaque = /^base64:type(\d+):/.exec(string);
    if (opaque) return this.#opaque(Number(opaque[1]), Buffer.from(string.slice(opaque[0].length), 'base64'));
    invariant(/^[\d :.-]+$/.test(string), 'a time in a JSON document has its usual form');
    if (type === 'TIME') return this.#time(string);
    if (!isCalendarDate(string)) this.needs.add('sql_mode');
    else if (type === 'TIMESTAMP') this.needs.add('time_zone');
    else return `${type === 'DATE' ? 'DATE' : 'TIMESTAMP'} '${string}'`;
    // Where the mode forbids the date, the column gives an error. CAST would give NULL.
    return this.#throughColumn(
      type === 'DATE' ? 'DATE' : type === 'DATETIME' ? 'DATETIME(6)' : 'TIMESTAMP(6)',
      `'${string}'`,
    );
  }

  /** Makes the SQL of the whole document complete. */
  around(document: string, parameters?: Buffer[]): string {
    const whole = this.#withColumns(document, parameters);
    // MySQL 8 prints a long TIME without its multiples of 32 hours, until the document has been in a table.
    return this.#hasLongTime
      ? `(SELECT stored_form FROM (SELECT ${whole} AS stored_form LIMIT 1) AS segmint_stored)`
      : whole;
  }

  #withColumns(document: string, parameters?: Buffer[]): string {
    if (this.#rows.length === 0) return document;
    const rows = this.#rows.map(
      ({ column, value }) =>
        `JSON_OBJECT('c${column}',${typeof value === 'string' ? value : stringLiteral('binary', value, parameters)})`,
    );
    const columns = this.#columnTypes.map((type, at) => `c${at} ${type} PATH '$.c${at}' ERROR ON ERROR`);
    const values = this.#columnTypes.map((type, at) => {
      if (!type.startsWith('TIMESTAMP')) return `CAST(c${at} AS JSON)`;
      // The column silently moves a time that the session's zone skips. Casting it to JSON bare is an error instead.
      columns.push(`wanted CHAR(26) PATH '$.c${at}'`);
      return `IF(CONCAT(c${at}) <> wanted, CAST(wanted AS JSON), CAST(c${at} AS JSON))`;
    });
    const table = `JSON_TABLE(JSON_ARRAY(${rows}), '$[*]' COLUMNS (n FOR ORDINALITY, ${columns})) AS segmint_typed`;
    return `(SELECT ${document} FROM (SELECT JSON_OBJECTAGG(n, COALESCE(${values})) AS made FROM ${table}) AS segmint_made)`;
  }

  /**
   * MySQL 8 stores every 32 hours of a TIME that enters a document as 24. There it is given the time that comes out as
   * the wanted one. Such a server holds none of over 631 hours.
   */
  #time(time: string): string {
    const [, sign, digits, rest] = /^(-?)(\d+)(.*)$/.exec(time) ?? [];
    const hours = Number(digits);
    if (hours < 32 || hours > 631) return `TIME '${time}'`;
    this.#hasLongTime = true;
    const longer = `${sign}${hours + 8 * Math.ceil((hours - 31) / 24)}${rest}`;
    return `IF(CONCAT(CAST(TIME '32:00:00' AS JSON)) LIKE '"32%', TIME '${time}', TIME '${longer}')`;
  }

  #opaque(type: number, bytes: Buffer): string {
    const blob = blobs.get(type);
    if (blob) return this.#throughColumn(blob, bytes);
    if (type === varBinary) return stringLiteral('binary', bytes);
    if (type === fixedBinary && bytes.length < 256) return this.#throughColumn(`BINARY(${bytes.length})`, bytes);
    if (type === bit && bytes.length > 0 && bytes.length <= 8)
      return this.#throughColumn(`BIT(${8 * bytes.length})`, String(BigInt(`0x${bytes.toString('hex')}`)));
    throw new SegmintError(
      'SEGMINT_UNSUPPORTED_SQL',
      `A JSON document has a member "base64:type${type}:...", which no SQL can write again`,
    );
  }

  #throughColumn(type: string, value: string | Buffer): string {
    if (!this.#columnTypes.includes(type)) this.#columnTypes.push(type);
    const number = this.#rows.push({ column: this.#columnTypes.indexOf(type), value });
    return `JSON_EXTRACT(made,'$."${number}"')`;
  }
}
