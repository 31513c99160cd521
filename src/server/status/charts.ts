import type { Point } from '../../store/history/trace.js';
import { type Html, html } from './html.js';

/** Both charts are drawn on a square of this size, and stretched by the style. */
const SIDE = 100;

const scale = (value: number, most: number): string => ((value / (most || 1)) * SIDE).toFixed(2);

function chart(kind: string, label: string, shapes: Html | Html[]): Html {
  return html`<svg
    class="${kind}"
    role="img"
    aria-label="${label}"
    viewBox="0 0 ${SIDE} ${SIDE}"
    preserveAspectRatio="none"
  >
    <g transform="matrix(1 0 0 -1 0 ${SIDE})">${shapes}</g>
  </svg>`;
}

/** A total that rises in steps from 0, over the time from 0 to `spanMs`. */
export function stepChart(label: string, points: readonly Point[], spanMs: number): Html {
  const most = points.at(-1)?.[1] ?? 0;
  const steps = points.map(([atMs, total]) => `H${scale(atMs, spanMs)}V${scale(total, most)}`).join('');
  return chart('steps', label, html`<path d="M0 0${steps}H${SIDE}V0Z" />`);
}

/** Bars of one `group` share a colour. A bar with no value is drawn as a pale column. */
export function barChart(label: string, bars: { title: string; value: number | undefined; group: number }[]): Html {
  const most = Math.max(...bars.map(({ value = 0 }) => value));
  const shapes = bars.map(
    ({ title, value, group }, index) =>
      html`<rect
        class="${value === undefined ? 'unknown' : groupClass(group)}"
        x="${scale(index + 0.08, bars.length)}"
        width="${scale(0.84, bars.length)}"
        height="${value === undefined ? SIDE : scale(value, most)}"
        ><title>${title}</title></rect
      >`,
  );
  return chart('bars', label, shapes);
}

export function groupClass(group: number): string {
  return `group-${group % 4}`;
}
