import type { Logger } from '../../logger.js';

const rewindReasons = {
  vouched: 'the database was restarted, rebuilt or switched, and the running nodes found nothing lost',
  restart: 'the database was restarted, and no running node could vouch for it',
  incarnation: 'the database was restored or replaced',
  declared: 'an operator said that the store was restored',
  counter: 'the counter is lower than it has been',
  heartbeat: "the store lost a node's heartbeat or lease",
  lost_tag: 'the store lost the tag',
};

export type RewindReason = keyof typeof rewindReasons;

/** Counts in plain fields, which metrics read at scrape time, and logs what an operator should know. */
export class Telemetry {
  readonly log: Logger;
  readonly rewinds: Record<RewindReason, number> = {
    vouched: 0,
    restart: 0,
    incarnation: 0,
    declared: 0,
    counter: 0,
    heartbeat: 0,
    lost_tag: 0,
  };
  leases = 0;
  leaseSeconds = 0;
  leaseRetries = 0;
  leaseFailures = 0;

  constructor(log: Logger) {
    this.log = log;
  }

  epoch(reason: RewindReason): void {
    this.log.info({ event: 'epoch', reason }, `The store is in a new epoch: ${rewindReasons[reason]}`);
  }

  rewind(reason: RewindReason, action: string, fields: object = {}): void {
    this.rewinds[reason]++;
    this.log.warn({ event: 'rewind', reason, ...fields }, `Rewind guard: ${rewindReasons[reason]}; ${action}`);
  }
}
