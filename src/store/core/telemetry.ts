import type { Logger } from '../../logger.js';

const rewindReasons = {
  incarnation: 'the database was restarted, restored or replaced',
  counter: 'the counter is lower than it has been',
  heartbeat: "the store lost this node's last heartbeat",
  lost_tag: 'the store lost the tag',
};

type RewindReason = keyof typeof rewindReasons;

/** Counts in plain fields, which metrics read at scrape time, and logs what an operator should know. */
export class Telemetry {
  readonly log: Logger;
  readonly rewinds: Record<RewindReason, number> = { incarnation: 0, counter: 0, heartbeat: 0, lost_tag: 0 };
  leases = 0;
  leaseSeconds = 0;
  leaseRetries = 0;
  leaseFailures = 0;

  constructor(log: Logger) {
    this.log = log;
  }

  rewind(reason: RewindReason, action: string, fields: object = {}): void {
    this.rewinds[reason]++;
    this.log.warn({ event: 'rewind', reason, ...fields }, `Rewind guard: ${rewindReasons[reason]}; ${action}`);
  }
}
