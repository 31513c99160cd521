import { MAX_LEAP_MS } from '../clock.js';
import { runsOn, type Window } from './snowflake-generator.js';
import type { SnowflakeLayout } from './snowflake-layout.js';

/** Rides out a ten-minute outage, with time to spare for renewing. */
const LOOKAHEAD_MS = 660_000;
/** No ceiling passes the store's time by more, so this bounds the claims that a failover may have forgotten. */
const HORIZON_MS = 720_000;
const ALLOWED_SKEW_MS = HORIZON_MS - LOOKAHEAD_MS;
/** Time kept in hand by a worker that runs ahead of the clock, where only full milliseconds use it up. */
const HEADROOM_MS = 30_000;
const RENEW_EVERY_MS = 10_000;

export interface Standing {
  readonly nowMs: number;
  /** When the database last may have lost commits with no node to vouch for it; 0 if it never has. */
  readonly doubtedMs: number;
  readonly latest: Window | undefined;
  /** The timestamp of the last ID issued. */
  readonly usedMs: number;
}

function wantedCeiling(nowMs: number, positionMs: number): number {
  return Math.max(nowMs + LOOKAHEAD_MS, positionMs + HEADROOM_MS);
}

export function needsWindow({ nowMs, latest, usedMs }: Standing): boolean {
  return !latest || wantedCeiling(nowMs, Math.max(usedMs, latest.fromMs)) - latest.toMs >= RENEW_EVERY_MS;
}

/** The window that raising a slot's ceiling would grant. It is empty (`toMs < fromMs`) while none can be. */
export function nextWindow(layout: SnowflakeLayout, worker: number, ceilingMs: number, standing: Standing): Window {
  const { nowMs, doubtedMs, latest, usedMs } = standing;
  const forgottenMs = doubtedMs && doubtedMs + HORIZON_MS;
  const fromMs = Math.max(ceilingMs + 1, forgottenMs + 1, layout.epochMs);
  const positionMs = Math.max(usedMs, runsOn(latest, { worker, fromMs }) ? latest!.fromMs : fromMs);
  // Only a store whose clock stepped back has time in use this far past the horizon. Waiting would mend nothing.
  const steppedBack = Math.max(fromMs, usedMs) > nowMs + HORIZON_MS + ALLOWED_SKEW_MS;
  const limitMs = nowMs + (steppedBack ? MAX_LEAP_MS : HORIZON_MS);
  return { worker, fromMs, toMs: Math.min(wantedCeiling(nowMs, positionMs), limitMs, layout.lastMs) };
}
