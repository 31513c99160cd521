const mark = /BEGIN \/\*segmint ([\da-f]*)\*\/.*\/\*segmint\*\/ END/s;

/**
 * Stored code is kept only by the servers. When the router changes a body, a comment in it holds what the caller wrote,
 * so that it can be shown and dumped as it was. `sent` is statements, each with its `;`.
 */
export function marked(written: string, sent: string): string {
  return `BEGIN /*segmint ${Buffer.from(written).toString('hex')}*/ ${sent} /*segmint*/ END`;
}

const routedMark = '/*segmint routed*/';

/** The body of a procedure that only a router runs. A source stops at `refusal`, but has checked the syntax of the rest. */
export function markedRouted(written: string, refusal: string, dialectMode: string | undefined): string {
  return marked(written, `${routedMark}${dialectMode ? `/*${dialectMode}*/` : ''} ${refusal} ${written};`);
}

/** The sql_mode in which its dynamic SQL is written, if that is not the one that the server has stored. */
export function dialectModeOf(stored: string): string | undefined {
  return /\/\*segmint routed\*\/\/\*([\w,]+)\*\//.exec(stored)?.[1];
}

export function isMarkedRouted(stored: string): boolean {
  return stored.includes(routedMark);
}

export function asWritten(stored: string): string {
  return stored.replace(mark, (_, hex: string) => Buffer.from(hex, 'hex').toString());
}
