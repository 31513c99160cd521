import { type DdlContext, rehearseAlter, type Resharded, shardIoOf } from '../../router/shard-io.js';
import type { PaceOptions } from '../job/pace.js';
import { describeWish, type Plan } from './describe-wish.js';
import type { MoveWish } from './target.js';

/** Plans a move of a table into an altered one, in the same place. `clauses` are what follows its name in ALTER TABLE. */
export async function planAlter(
  router: Resharded & { readonly runtime: DdlContext },
  name: string,
  clauses: string,
  options: PaceOptions,
): Promise<{ plan: Plan; wish: MoveWish }> {
  const wish = { targets: [await rehearseAlter(router.runtime, name, clauses)] };
  return { plan: await describeWish(shardIoOf(router), wish, options), wish };
}
