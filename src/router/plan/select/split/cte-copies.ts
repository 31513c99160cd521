import { quoteName } from '../../../../mysql/quote.js';
import { refuse } from '../../../refuse.js';
import type { Cte, Span, TableRef } from '../../../sql/ast.js';
import { callsAny, volatileFunctions } from '../../../sql/functions.js';
import type { Edit } from '../../../sql/splice.js';
import { isInside } from '../../../sql/walk.js';
import type { Analysis } from '../../analysis.js';

const maxCopies = 256;

/**
 * MySQL opens a CTE's tables again for each use of it, and can't open a temporary table twice. So each use is given
 * its own copy of the CTE, which reads its own copies of the temporary tables.
 */
export class CteCopies {
  readonly #uses: Analysis['ctes'];
  /** Inner ones come before those around them. */
  readonly #ctes: Cte[];
  readonly #counts = new Map<Cte, number>();
  /** The copy that a use reads when it stands in the first copy of the CTE around it. */
  readonly #firstCopies = new Map<TableRef, number>();

  constructor({ ctes }: Analysis) {
    this.#uses = ctes;
    this.#ctes = [...new Set(ctes.values())].sort((a, b) => a.end - b.end);
    for (const cte of this.#ctes.toReversed()) {
      let count = 0;
      // A recursive use reads the copy that it stands in.
      for (const [use] of [...ctes].filter(([{ start }, used]) => used === cte && start >= cte.end)) {
        this.#firstCopies.set(use, count);
        count += this.countAt(use);
      }
      if (count > maxCopies) refuse(`a CTE used more than ${maxCopies} times over gathered rows`);
      if (count > 1 && callsAny(cte, volatileFunctions))
        refuse(`a CTE used twice over gathered rows, if it calls a function such as RAND() or UUID()`);
      this.#counts.set(cte, count);
    }
  }

  get needed(): boolean {
    return [...this.#counts.values()].some((count) => count > 1);
  }

  /** How many copies there are of a place in the statement. */
  countAt(place: Span): number {
    const around = this.#ctes.find((cte) => isInside(place, cte));
    return (around && this.#counts.get(around)) || 1;
  }

  /** The statement's edits. `editsOf` adds the other edits of one copy to those that rename its uses of CTEs. */
  edits(editsOf: (copy: number, renamings: Edit[]) => Edit[], text: (span: Span, edits: Edit[]) => string): Edit[] {
    const definitions: Edit[] = [];
    const all = (copy: number): Edit[] => [...definitions, ...editsOf(copy, this.#renamings(copy))];
    for (const cte of this.#ctes) {
      const { start, end, name } = cte;
      const copies = Array.from(
        { length: this.countAt(cte) },
        (_, copy) => `${copyName(cte, copy)} ${text({ start: name.end, end }, all(copy))}`,
      );
      definitions.push({ start, end, text: ` ${copies.join(', ')}` });
    }
    return all(0);
  }

  #renamings(copy: number): Edit[] {
    return [...this.#uses].map(([use, cte]) => {
      const name = copyName(cte, (this.#firstCopies.get(use) ?? 0) + copy);
      return { ...use.name, text: use.alias ? ` ${name} ` : ` ${name} AS ${quoteName(use.name.value)} ` };
    });
  }
}

function copyName({ name, start }: Cte, copy: number): string {
  return copy === 0 ? quoteName(name.value) : `segmint_cte_${start}_${copy}`;
}
