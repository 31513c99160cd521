import { LRUCache } from 'lru-cache';
import { capabilities } from '../../mysql/protocol/constants.js';
import { bearsOnPlans } from '../../mysql/system-variables.js';
import { isFixedZone } from '../../mysql/time-zones.js';
import type { SessionSettings } from '../backend/session-settings.js';
import type { ServerFacts } from '../backend/set-up-session.js';
import { Planners } from '../route/planners.js';

/** A plan holds a server's verdict on its statement and the types of its result, so only sessions that are set alike share it. */
export class PlannersBySettings {
  readonly #known = new LRUCache<string, Planners>({ max: 16 });

  /** `facts` are the first source's, once it has answered. */
  get(settings: SessionSettings, facts: ServerFacts | undefined): Planners {
    const ignoresSpace = (settings.capabilities & capabilities.ignoreSpace) !== 0;
    const zone = settings.variables.get('time_zone');
    const isFixed = isFixedZone(zone ?? facts?.timeZone ?? '') || (!zone && facts?.rules?.minutes !== undefined);
    const session = { ignoresSpace, clocksGoBack: !isFixed };
    const key = JSON.stringify([session, [...settings.variables].filter(([name]) => bearsOnPlans(name))]);
    let planners = this.#known.get(key);
    if (!planners) this.#known.set(key, (planners = new Planners(session)));
    return planners;
  }
}
