import { publish } from '../publish.js';
import type { Service } from '../service.js';
import type { Cut } from './client-socket.js';

/** What the MySQL port counts. Each figure starts at zero, or Prometheus would miss its first rise. */
export class PortMetrics {
  readonly logins = { accepted: 0, denied: 0, full: 0, failed: 0 };
  readonly cuts: Record<Cut, number> = {
    login_timeout: 0,
    stalled: 0,
    idle: 0,
    idle_transaction: 0,
    revoked: 0,
    killed: 0,
    memory: 0,
  };
  commands = 0;
  readonly #clients: ReadonlySet<unknown>;

  constructor({ metrics: { registry } }: Service, clients: ReadonlySet<{ readonly isInTransaction: boolean }>) {
    this.#clients = clients;
    const inTransaction = (): number => [...clients].filter((client) => client.isInTransaction).length;
    publish(registry, 'mysql_clients', 'Open connections to the MySQL port.', () => clients.size);
    publish(registry, 'mysql_transactions', 'Clients of the MySQL port that are in a transaction.', inTransaction);
    publish(registry, 'mysql_commands_total', 'Commands on the MySQL port.', () => this.commands);
    publish(registry, 'mysql_logins_total', 'Logins to the MySQL port.', () => Object.entries(this.logins), 'outcome');
    const help = 'Connections to the MySQL port that the node closed.';
    publish(registry, 'mysql_disconnects_total', help, () => Object.entries(this.cuts), 'reason');
  }

  /** As `mysqladmin status` shows them. */
  get statistics(): string {
    return `Uptime: ${Math.floor(process.uptime())}  Threads: ${this.#clients.size}  Questions: ${this.commands}`;
  }
}
