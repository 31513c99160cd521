import { readFileSync, writeFileSync } from 'node:fs';

// Draws docs/performance.svg from the rows of docs/performance.md that have a ratio and a least target.
const docs = new URL('../docs/', import.meta.url);
const page = readFileSync(new URL('performance.md', docs), 'utf8');
const rows = [...page.matchAll(/^\| (.+?) \|.*\| (\**)([\d.]+)\** \| ≥ ([\d.]+) \|$/gm)].map(
  ([, name, bold, ratio, target]) => ({
    name: name.replaceAll('`', ''),
    share: ratio / target,
    // A narrow miss rounds to its target.
    isMissed: bold !== '',
  }),
);

const [LEFT, UNIT, LINE, LONGEST] = [330, 160, 22, 2.5];
const height = rows.length * LINE + 50;
const bars = rows.map(({ name, share, isMissed }, index) => {
  const [y, width] = [36 + index * LINE, Math.round(Math.min(share, LONGEST) * UNIT)];
  return `<text x="${LEFT - 8}" y="${y + 12}" text-anchor="end">${name}</text>
<rect x="${LEFT}" y="${y}" width="${width}" height="16" fill="${isMissed ? '#d9822b' : '#3b7ea1'}"/>
<text x="${LEFT + 6}" y="${y + 12}" fill="#fff">${share.toFixed(2)}</text>`;
});
writeFileSync(
  new URL('performance.svg', docs),
  `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="${height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="${LEFT + UNIT}" y="20" text-anchor="middle" font-weight="bold">Measured ratio over its target</text>
${bars.join('\n')}
<line x1="${LEFT + UNIT}" x2="${LEFT + UNIT}" y1="28" y2="${height - 10}" stroke="#222" stroke-dasharray="4 3"/>
</svg>
`,
);
