import type { FastifyPluginAsyncTypebox } from '@fastify/type-provider-typebox';
import type { Allocator } from '../allocator/allocator.js';
import type { Logger } from '../logger.js';
import type { Router } from '../router/index.js';
import { Tokens } from '../store/tokens.js';
import { Access, type AccessOptions } from './access.js';
import { KnownTokens } from './known-tokens.js';
import { Budget, type BudgetOptions } from './memory/budget.js';
import { Connections } from './memory/connections.js';
import { HttpClaims } from './memory/http-claims.js';
import { Metrics } from './metrics.js';
import { publish } from './publish.js';

/** The ports that a node has opened beside HTTP, and when the certificate on all of them expires. */
export type Listening = Partial<Record<'grpcPort' | 'redisPort' | 'mysqlPort' | 'tlsExpiresMs', number | undefined>>;

/** What every way in shares. */
export interface Service {
  readonly allocator: Allocator;
  readonly access: Access;
  readonly metrics: Metrics;
  readonly budget: Budget;
  readonly claims: HttpClaims;
  readonly connections: Connections;
  readonly log: Logger;
  /** Set when the node is about to stop. It goes on answering, and says that it is not ready. */
  draining: boolean;
  listening: Listening;
  router?: Router;
  /** Leaves the allocator open. */
  close(): Promise<void>;
}

export type Routes = FastifyPluginAsyncTypebox<{ service: Service }>;

export interface ServiceOptions extends AccessOptions {
  /** The path of a shard file, which turns on the data routes. */
  shardFile?: string | undefined;
  /** How many transactions may be open at once, and how many other statements may run on each source. */
  sourceConnections?: number | undefined;
  /** @internal */
  budget?: BudgetOptions;
  /** @internal */
  connectionBytes?: number;
}

export async function startService(allocator: Allocator, options: ServiceOptions): Promise<Service> {
  const { log } = allocator.store.telemetry;
  const tokens = new KnownTokens(new Tokens(allocator.store), log);
  const budget = new Budget(options.budget);
  const service: Service = {
    allocator,
    access: new Access(options, tokens),
    metrics: new Metrics(allocator),
    budget,
    claims: new HttpClaims(budget),
    connections: new Connections(options.connectionBytes),
    log,
    draining: false,
    listening: {},
    async close() {
      tokens.stop();
      budget.stop();
      await service.router?.end();
    },
  };
  const { registry } = service.metrics;
  publish(registry, 'in_flight_bytes', 'Memory counted for requests and unread answers.', () => budget.usedBytes);
  publish(registry, 'connections', 'Open connections, on every port.', () => service.connections.size);
  await allocator.snowflakes.start();
  // Loaded on use, so that a node that serves only IDs stays small.
  if (options.shardFile)
    service.router = await (
      await import('./data/open-data.js')
    ).openData(service, options.shardFile, options.sourceConnections);
  await tokens.start();
  return service;
}
