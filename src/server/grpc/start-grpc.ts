import { isIPv6 } from 'node:net';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { messageOf, SegmintError } from '../../errors.js';
import type { Service } from '../service.js';
import { CallGate } from './call-gate.js';
import { packageDefinition, serviceDefinition } from './definition.js';
import { addHealth, healthDefinition } from './health.js';
import { IdService } from './id-service.js';

const MAX_CONNECTION_AGE_MS = 60_000;
/** A stream keeps its connection past that age, up to this many times over. */
const STREAM_AGES = 10;
/** A health watch, or a caller that has stopped reading, would never finish. */
const CLOSE_TIMEOUT_MS = 5000;

export interface GrpcOptions {
  host: string;
  port: number;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  /** While it says true, unary calls are refused. */
  isOverloaded?: (() => boolean) | undefined;
  /** After this, callers are told to connect again, which is how a new replica gets its share. */
  maxConnectionAgeMs?: number | undefined;
}

export interface GrpcServer {
  readonly port: number;
  /** Lets calls under way finish. */
  close(): Promise<void>;
}

export async function startGrpc(service: Service, options: GrpcOptions): Promise<GrpcServer> {
  const { isOverloaded, maxConnectionAgeMs = MAX_CONNECTION_AGE_MS } = options;
  const maxStreamAgeMs = maxConnectionAgeMs * STREAM_AGES;
  const server = new Server({
    'grpc.enable_channelz': 0,
    'grpc.max_receive_message_length': 4096,
    'grpc.max_concurrent_streams': 1000,
    'grpc.max_connection_age_ms': maxConnectionAgeMs,
    'grpc.max_connection_age_grace_ms': maxStreamAgeMs + CLOSE_TIMEOUT_MS,
  });
  const ids = new IdService(service, { isOverloaded, maxStreamAgeMs });
  server.addService(serviceDefinition, ids.handlers());
  new ReflectionService({ ...packageDefinition, ...healthDefinition }).addToServer(server);
  const reportStopping = addHealth(server, service);
  const port = await bind(server, options);
  new CallGate(service).guard(server, options.tls !== undefined);

  async function close(): Promise<void> {
    reportStopping();
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, CLOSE_TIMEOUT_MS).unref();
      server.tryShutdown(() => resolve(clearTimeout(timer)));
      ids.endStreams();
    });
    server.forceShutdown();
  }
  return { port, close };
}

async function bind(server: Server, { host, port, tls }: GrpcOptions): Promise<number> {
  const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const credentials = tls
    ? ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
    : ServerCredentials.createInsecure();
  try {
    return await promisify(server.bindAsync).call(server, address, credentials);
  } catch (cause) {
    throw new SegmintError('SEGMINT_BAD_CONFIG', `gRPC can't listen on ${address}: ${messageOf(cause)}`, { cause });
  }
}
