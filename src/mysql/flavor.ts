/**
 * Which server this is. Only files in this folder look inside it: the rest of the code asks them what the server does,
 * so that each difference between MySQL and MariaDB, or between their versions, is written down once.
 */
export interface Flavor {
  readonly product: 'mysql' | 'mariadb';
  /** As in executable comments: 8.4.2 is 80402. */
  readonly version: number;
  /** What `roundsQuotientsSql` gave, if the server was asked. */
  readonly roundsQuotients: boolean;
}

/** Reads the value of `@@version`. */
export function flavorOf(versionText: string, { roundsQuotients = false } = {}): Flavor {
  const [major = 0, minor = 0, patch = 0] = versionText.split('.', 3).map((part) => parseInt(part));
  return {
    product: versionText.includes('MariaDB') ? 'mariadb' : 'mysql',
    version: major * 10_000 + minor * 100 + patch,
    roundsQuotients,
  };
}

/** Whether its column definitions can say that a column is JSON or a UUID, which it sends as text. */
export function hasExtendedMetadata({ product, version }: Flavor): boolean {
  return product === 'mariadb' && version >= 100502;
}
