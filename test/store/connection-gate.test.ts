import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { ConnectionGate } from '../../src/store/core/connection-gate.ts';

t.test('a queue is waited for while it moves, and not once it stands still', async (t) => {
  const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  t.teardown(() => clock.uninstall());
  const gate = new ConnectionGate();
  let place = gate.enter(false);
  const [second, third, fourth] = [1, 2, 3].map(() => gate.enter(false).catch((error) => error.code));
  for (const next of [second, third]) {
    await clock.tickAsync(1500);
    gate.leave(place, 'done');
    place = await next;
    t.type(place, 'object');
  }
  await clock.tickAsync(4000);
  t.equal(await fourth, 'SEGMINT_UNAVAILABLE');
});
