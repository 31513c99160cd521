import { LRUCache } from 'lru-cache';
import { capabilities } from '../../mysql/protocol/constants.js';
import { bearsOnPlans } from '../../mysql/system-variables.js';
import type { SessionSettings } from '../backend/session-settings.js';
import { Planners } from '../route/planners.js';

/** A plan holds a server's verdict on its statement and the types of its result, so only sessions that are set alike share it. */
export class PlannersBySettings {
  readonly #known = new LRUCache<string, Planners>({ max: 16 });

  get(settings: SessionSettings): Planners {
    const ignoresSpace = (settings.capabilities & capabilities.ignoreSpace) !== 0;
    const key = JSON.stringify([ignoresSpace, [...settings.variables].filter(([name]) => bearsOnPlans(name))]);
    let planners = this.#known.get(key);
    if (!planners) this.#known.set(key, (planners = new Planners(ignoresSpace)));
    return planners;
  }
}
