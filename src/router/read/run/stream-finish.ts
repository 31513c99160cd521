import type { Call } from '../../execute/call.js';
import { batches } from './batches.js';
import type { Finish } from './finish.js';
import { keyCondition } from './gather.js';
import { asStep } from './send.js';
import { type RawRow, rawRows, shipCommands } from './shipment.js';

/**
 * Copies rows to the finishing source batch by batch, so that no limit on gathered rows applies, and streams its
 * answer. A transaction's own connections are free again before the first row comes.
 */
export async function* streamFinish(call: Call, finish: Finish): AsyncGenerator<unknown[]> {
  const { transaction, shards } = call;
  const gathered = await finish.gatherSmall();
  const copies = [];
  for (const relation of finish.shipped.filter((each) => !gathered.has(each))) {
    for (const command of shipCommands(relation, Infinity, keyCondition(relation, gathered))) {
      const source = shards.sources.get(command.source);
      copies.push({
        relation,
        source,
        command: await asStep(call, command),
        held: await transaction?.link(source.name),
      });
    }
  }
  const scratch = await finish.open(transaction ? 'scratch' : 'held');
  try {
    for (const { relation, source, command, held } of copies) {
      const link = held ?? (await source.acquire('statement'));
      try {
        for await (const batch of batches<RawRow>(link, command, rawRows(call))) await scratch.add(relation, batch);
      } finally {
        if (!held) link.release();
      }
    }
    for await (const { rows } of batches(scratch.link, await finish.fill(scratch, gathered), call.options)) yield rows;
  } finally {
    await scratch.release();
  }
}
