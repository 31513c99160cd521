const SPANS = { year: 31_557_600, day: 86_400, hour: 3600, minute: 60, second: 1 };
const FOREVER_SECONDS = 1000 * SPANS.year;
// Made once: toLocaleString makes a formatter for each call, which is slow and holds native memory.
const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2 });

export function formatCount(count: number | bigint): string {
  return (count < 10 ? small : whole).format(count);
}

export function formatSpan(seconds: number): string {
  if (seconds >= FOREVER_SECONDS) return 'over 1,000 years';
  const [unit, size] = Object.entries(SPANS).find(([, size]) => seconds >= 2 * size) ?? ['second', 1];
  const count = Math.round(seconds / size);
  return `${whole.format(count)} ${unit}${count === 1 ? '' : 's'}`;
}

/** Rounded down, so that 100% means all. */
export function formatShare(share: number): string {
  return `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${formatCount(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function formatTime(time: Date | number): string {
  return `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
