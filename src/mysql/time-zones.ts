import { quoteValue } from './quote.js';

const digits = `(${Array.from({ length: 10 }, (_, digit) => `SELECT ${digit} AS n`).join(' UNION ALL ')})`;

/**
 * Gives a digest of a zone's distances from UTC, every four or five days from 2000 to 2037, and the one distance in
 * minutes if it never changes. Both are NULL for a zone that the server does not know.
 */
export function zoneRulesSql(zone: string): string {
  return `SELECT SUM(CRC32(CONCAT(at, minutes))), IF(MIN(minutes) = MAX(minutes), MIN(minutes), NULL) FROM (
    SELECT at, TIMESTAMPDIFF(MINUTE, at, CONVERT_TZ(at, '+00:00', ${quoteValue(zone)})) AS minutes FROM (
      SELECT TIMESTAMP '2000-01-01 00:00:00' + INTERVAL (a.n * 1000 + b.n * 100 + c.n * 10 + d.n) * 109 HOUR AS at
      FROM ${digits} a, ${digits} b, ${digits} c, ${digits} d WHERE a.n < 3
    ) AS instants
  ) AS distances LIMIT 1`;
}

/** The zones among `names` that the server knows. */
export function knownZonesSql(names: readonly string[]): string {
  const tests = names.map(quoteValue).map((name) => `IF(CONVERT_TZ(NOW(), '+00:00', ${name}), ${name}, NULL)`);
  return `SELECT ${tests.join()} LIMIT 1`;
}

export function zoneOfDistance(minutes: number): string {
  const twoDigits = (number: number): string => String(Math.floor(number)).padStart(2, '0');
  return `${minutes < 0 ? '-' : '+'}${twoDigits(Math.abs(minutes) / 60)}:${twoDigits(Math.abs(minutes) % 60)}`;
}

/** Whether the name of a zone, as it is or as SQL, shows that its distance from UTC never changes. */
export function isFixedZone(zone: string): boolean {
  return /(^|')([-+]\d+:\d+|(Etc\/)?(UTC|GMT))('|$)/i.test(zone);
}
