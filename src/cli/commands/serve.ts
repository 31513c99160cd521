import type { Command } from 'commander';
import { type Settings, withSettings } from '../settings.js';

export function addServe(program: Command): void {
  withSettings(
    program.command('serve').description('run a node'),
    'databaseUrl',
    'host',
    'port',
    'grpcPort',
    'redisPort',
    'mysqlPort',
    'shardFile',
    'sourceConnections',
    'adminToken',
    'anonymousIds',
    'tagTable',
    'workers',
    'snowflakeLayout',
    'embeddedStore',
    'tlsCertFile',
    'tlsKeyFile',
    'drainSeconds',
    'clientTimeoutSeconds',
    'idleTransactionSeconds',
    'logLevel',
  ).action(async (settings: Settings) => (await import('../run-node.js')).runNode(settings));
}
