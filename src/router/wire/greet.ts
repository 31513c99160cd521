import { randomBytes } from 'node:crypto';
import mysql from 'mysql2';
import { hasExtendedMetadata } from '../../mysql/flavor.js';
import { capabilities, extendedMetadata, statuses } from '../../mysql/protocol/constants.js';
import type { Greeting } from '../../mysql/protocol/greeting.js';
import type { Source } from '../backend/source.js';

const offered =
  capabilities.foundRows |
  capabilities.longFlag |
  capabilities.connectWithDb |
  capabilities.localFiles |
  capabilities.ignoreSpace |
  capabilities.protocol41 |
  capabilities.transactions |
  capabilities.secureConnection |
  capabilities.multiStatements |
  capabilities.multiResults |
  capabilities.preparedMultiResults |
  capabilities.pluginAuth |
  capabilities.connectAttributes |
  capabilities.longAuthData |
  capabilities.sessionTrack;

/** Clients choose their dialect by the version, so it is the first source's. */
export function greetingFor(first: Source, connectionId: number): Greeting {
  const extended = hasExtendedMetadata(first.flavor);
  return {
    version: `${first.facts?.version}-segmint`,
    connectionId,
    // Some clients read it as a string, so it has no zeros.
    salt: Buffer.from(randomBytes(15).toString('base64')),
    capabilities: offered | (extended ? 0 : capabilities.mysql),
    mariadbCapabilities: extended ? extendedMetadata : 0,
    collation: mysql.Charsets.UTF8MB4_GENERAL_CI,
    status: statuses.autocommit,
    plugin: 'caching_sha2_password',
  };
}
