import { readFileSync } from 'node:fs';

/** A line of a process's status. `VmHWM` is its own peak, where `maxRSS` would begin at the size of its parent. */
export function megabytesOf(field, pid = 'self') {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}
