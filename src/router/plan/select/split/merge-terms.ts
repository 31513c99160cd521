import type { Order, ValueType } from '../../../../mysql/values/codec.js';
import { plainType } from '../../../../mysql/values/field-type.js';
import { codecOf } from '../../../../mysql/values/index.js';
import { callsAny, clockFunctions } from '../../../sql/functions.js';
import { isPortable } from '../../../sql/portable.js';
import { findAll } from '../../../sql/walk.js';
import type { Ref } from '../../analysis.js';
import type { Block, SortTerm } from './block.js';
import { copiedType } from './output-type.js';
import { isAmong, itemTerms } from './reduction.js';

/** A sort term whose order is plain enough for Node to follow. Text under a collation is not. */
export interface MergeTerm {
  readonly term: SortTerm;
  readonly type: ValueType;
  readonly order: Order;
}

/** The order in which the rows that the block gives on each shard of `anchor` make its result. Undefined if they don't. */
export function mergeTermsOf(block: Block, anchor: Ref): MergeTerm[] | undefined {
  const { clauses } = block;
  if (!block.staysInShardsOf(anchor)) return undefined;
  if (!isPortable(clauses) || findAll(clauses, 'query').length > 0) return undefined;
  // Each source would read its own clock.
  if (callsAny(clauses, clockFunctions)) return undefined;
  // A sort key that is not selected would make more rows distinct.
  if (block.select.distinct && !block.order?.every((term) => isAmong(term, itemTerms(block) ?? []))) return undefined;
  const terms = block.order?.map((term) => {
    const type = typeOfTerm(block, term);
    const order = type && codecOf(type).order;
    return order && { term, type, order };
  });
  return terms?.every((term) => term !== undefined) ? terms : undefined;
}

function typeOfTerm(block: Block, term: SortTerm): ValueType | undefined {
  if (term.column) return copiedType(term.column.column) ?? plainType('decimal');
  const { expr, aliases } = term;
  if (expr.kind !== 'call' || aliases.size > 0 || !expr.args[0]) return undefined;
  const summed = expr.name === 'SUM' ? block.term(expr.args[0])?.column?.column.dataType : undefined;
  return expr.name === 'COUNT' || /^((tiny|small|medium|big)?int|decimal)$/.test(summed ?? '')
    ? plainType('decimal')
    : undefined;
}
