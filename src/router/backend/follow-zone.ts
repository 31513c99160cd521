import { SegmintError } from '../../errors.js';
import { knownZonesSql, zoneOfDistance, zoneRulesSql } from '../../mysql/time-zones.js';
import { asText, type Link } from './link.js';

/** What a zone does, whatever it is called. */
export interface ZoneRules {
  readonly digest: string | undefined;
  /** Set if its distance from UTC never changes. */
  readonly minutes: number | undefined;
}

export async function rulesOf(link: Link, zone: string, timeout: number): Promise<ZoneRules> {
  const [[[digest, minutes] = []]] = await link.query<(string | null)[][]>(zoneRulesSql(zone), { ...asText, timeout });
  return { digest: digest ?? undefined, minutes: minutes ? Number(minutes) : undefined };
}

/** The `time_zone` under which a source tells the time as the first source's machine does, on any date. */
export async function zoneFollowing(link: Link, wanted: ZoneRules, timeout: number): Promise<string> {
  const fits = async (zone: string): Promise<boolean> => (await rulesOf(link, zone, timeout)).digest === wanted.digest;
  if (await fits('SYSTEM')) return 'SYSTEM';
  if (wanted.minutes !== undefined) return zoneOfDistance(wanted.minutes);
  const names = knownZonesSql(Intl.supportedValuesOf('timeZone'));
  const [[known = []]] = await link.query<(string | null)[][]>(names, { ...asText, timeout });
  for (const zone of known) if (zone && (await fits(zone))) return zone;
  throw new SegmintError(
    'SEGMINT_BAD_CONFIG',
    `Source ${link.source.name} is in another time zone than the first source, and has no zone with the same daylight ` +
      `saving. Load its time zone tables with mysql_tzinfo_to_sql, or set the first source's time_zone to an offset`,
  );
}
