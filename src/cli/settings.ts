import { type Command, InvalidArgumentError, Option } from 'commander';
import { readSecret } from '../read-setting-file.js';

export interface Settings {
  databaseUrl?: string;
  tagTable?: string;
  workers?: string;
  snowflakeLayout?: string;
  host: string;
  port: number;
  grpcPort?: number | false;
  redisPort?: number | false;
  mysqlPort?: number | false;
  shardFile?: string;
  sourceConnections?: number;
  adminToken?: string;
  anonymousIds?: boolean;
  embeddedStore: boolean;
  tlsCertFile?: string;
  tlsKeyFile?: string;
  drainSeconds: number;
  clientTimeoutSeconds: number;
  idleTransactionSeconds?: number;
  logLevel: string;
}

const DEFAULT_PORT = 8080;
const MAX_SECONDS = 3600;
/** Kubernetes gives pods SEGMINT_PORT=tcp://... for a Service named segmint, and likewise for segmint-grpc. */
const SERVICE_LINK = /^tcp:\/\//;

/** A flag that its environment variable stands in for: `--log-level` and SEGMINT_LOG_LEVEL. */
function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`SEGMINT_${option.name().replaceAll('-', '_').toUpperCase()}`);
}

function parseWhole(text: string, least: number, most: number): number {
  if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
}

function parsePort(text: string): number {
  return SERVICE_LINK.test(text) ? DEFAULT_PORT : parseWhole(text, 0, 65_535);
}

function parseOptionalPort(text: string): number | false {
  return SERVICE_LINK.test(text) || /^(off|)$/i.test(text.trim()) ? false : parsePort(text);
}

function parseSwitch(text: string): boolean {
  if (/^(true|1|yes|on)$/i.test(text.trim())) return true;
  if (/^(false|0|no|off|)$/i.test(text.trim())) return false;
  throw new InvalidArgumentError('It must be true or false.');
}

// A secret gets no parser here, since commander quotes a value that its parser refuses.
const options = {
  databaseUrl: () =>
    setting(
      '--database-url <url>',
      'the store: a mysql, postgres, oracle or sqlite URL (default: sqlite:./data/segmint.db)',
    ),
  tagTable: () => setting('--tag-table <table>', "native, or leaf or tinyid to use that system's table in place"),
  workers: () => setting('--workers <range>', 'snowflake worker numbers to use, such as 512-1023 (default: all)'),
  snowflakeLayout: () =>
    setting('--snowflake-layout <layout>', 'twitter, js53 or time/worker/sequence@epoch; fixed at first use'),
  host: () => setting('--host <address>', 'address to listen on').default('127.0.0.1'),
  port: () => setting('--port <port>', 'HTTP port').default(DEFAULT_PORT).argParser(parsePort),
  grpcPort: () => setting('--grpc-port <port>', 'gRPC port (default: off)').argParser(parseOptionalPort),
  redisPort: () => setting('--redis-port <port>', 'port for Redis clients (default: off)').argParser(parseOptionalPort),
  mysqlPort: () => setting('--mysql-port <port>', 'port for MySQL clients (default: off)').argParser(parseOptionalPort),
  shardFile: () => setting('--shard-file <path>', 'the shard file, which describes the split tables'),
  sourceConnections: () =>
    setting(
      '--source-connections <n>',
      'transactions at once, and other statements at once on a source (default: 40)',
    ).argParser((text) => parseWhole(text, 1, 10_000)),
  adminToken: () => setting('--admin-token <tokens>', 'tokens that may do everything, comma-separated'),
  anonymousIds: () =>
    setting('--anonymous-ids [boolean]', 'let callers with no token draw IDs').preset('true').argParser(parseSwitch),
  embeddedStore: () =>
    setting('--embedded-store <boolean>', 'whether the store may be SQLite').default(true).argParser(parseSwitch),
  tlsCertFile: () => setting('--tls-cert-file <path>', 'PEM certificate chain; turns on TLS for every port'),
  tlsKeyFile: () => setting('--tls-key-file <path>', "the certificate's PEM key"),
  drainSeconds: () =>
    setting('--drain-seconds <n>', 'how long to go on serving, unready, after SIGTERM')
      .default(0)
      .argParser((text) => parseWhole(text, 0, MAX_SECONDS)),
  clientTimeoutSeconds: () =>
    setting('--client-timeout-seconds <n>', 'how long a caller may take to send a request or read a response')
      .default(30)
      .argParser((text) => parseWhole(text, 1, MAX_SECONDS)),
  idleTransactionSeconds: () =>
    setting(
      '--idle-transaction-seconds <n>',
      'how long a MySQL client may be silent in a transaction (default: twice the client timeout)',
    ).argParser((text) => parseWhole(text, 1, 24 * MAX_SECONDS)),
  logLevel: () =>
    setting('--log-level <level>', 'least level logged').choices(['info', 'warn', 'error', 'silent']).default('info'),
} satisfies Record<keyof Settings, () => Option>;

export function withSettings(command: Command, ...names: (keyof Settings)[]): Command {
  for (const name of names) {
    const option = options[name]();
    command.addOption(option);
    if (name === 'databaseUrl') allowFile(command, option, 1);
    if (name === 'adminToken') allowFile(command, option, Infinity);
  }
  return command;
}

/** Lets a secret come from a file, which keeps it out of the environment and the process list. */
function allowFile(command: Command, secret: Option, maxLines: number): void {
  const file = setting(`${secret.long}-file <path>`, `a file to read ${secret.long} from`);
  const rank = (option: Option): number =>
    command.getOptionValue(option.attributeName())
      ? ['env', 'cli'].indexOf(command.getOptionValueSource(option.attributeName())!)
      : -1;
  command.addOption(file).hook('preAction', () => {
    if (rank(file) < 0 || rank(secret) > rank(file)) return;
    if (rank(secret) === rank(file)) command.error(`error: set ${secret.envVar} or ${file.envVar}, not both`);
    const path = command.getOptionValue(file.attributeName()) as string;
    command.setOptionValue(secret.attributeName(), readSecret(file.envVar!, path, maxLines));
  });
}

/** A subcommand that uses the store and reports. */
export function storeCommand(parent: Command, usage: string, description: string): Command {
  const command = parent.command(usage).description(description).option('--json', 'print JSON');
  return withSettings(command, 'databaseUrl', 'tagTable');
}
