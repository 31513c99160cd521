import fc from 'fast-check';
import t from 'tap';
import { MAX_COMMAND_BYTES, readCommand } from '../../src/server/redis/read-command.ts';

const settings = { seed: 23, numRuns: 3000 };
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array).toString('latin1'));
const encode = (words) => `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;
const commands = fc.array(fc.array(fc.oneof(bytes, fc.constantFrom('\r\n', '*1\r\n', '')), { maxLength: 5 }));
const cuts = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });

/** Feeds `input` in pieces of these sizes, as a connection does. Gives the commands, and last any error's code. */
function readAll(input, sizes = [Infinity]) {
  const read = [];
  let held = '';
  for (let at = 0, turn = 0; at < input.length; turn++) {
    held += input.slice(at, (at += sizes[turn % sizes.length]));
    for (;;) {
      let command;
      try {
        command = readCommand(held, 0);
      } catch (error) {
        if (!error.message.startsWith('Protocol error')) throw error;
        return [...read, error.code];
      }
      if (!command) break;
      if (!(command.end > 0 && command.end <= held.length)) throw new Error('A command must use some of the input');
      if (command.words.join('').length > command.end) throw new Error('A command must not grow');
      read.push(command.words);
      held = held.slice(command.end);
    }
    if (held.length > MAX_COMMAND_BYTES) throw new Error('Too much is held');
  }
  return read;
}

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

t.test('commands are read as they were written, however they are cut', async (t) => {
  const holds = fc.property(commands, cuts, (sent, sizes) => same(readAll(sent.map(encode).join(''), sizes), sent));
  t.doesNotThrow(() => fc.assert(holds, settings));
});

t.test('damaged input gives commands or a protocol error, the same however it is cut', async (t) => {
  const marks = fc.constantFrom('*', '$', '\r', '\n', '\r\n', '-1', '0', '16384', '9'.repeat(30), '"', "'", '\\', ' ');
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.oneof(marks, bytes)), { maxLength: 6 });
  const holds = fc.property(commands, damage, cuts, (sent, edits, sizes) => {
    let input = sent.map(encode).join('');
    for (const [place, removed, added] of edits) {
      const at = place % (input.length + 1);
      input = input.slice(0, at) + added + input.slice(at + removed);
    }
    return same(readAll(input, sizes), readAll(input));
  });
  t.doesNotThrow(() => fc.assert(holds, settings));
});

t.test('no claim of size is believed', async (t) => {
  const endless = ['x', '0', '"\\', ' '].map((filler) => filler.repeat(10 * MAX_COMMAND_BYTES));
  for (const input of [
    '*2147483647\r\n',
    '*1\r\n$536870912\r\n',
    ...endless,
    `*${endless[1]}`,
    `${'a '.repeat(200)}\n`,
  ])
    t.same(readAll(input, [1000]), ['SEGMINT_TOO_LARGE'], input.slice(0, 12));
});

t.test('inline commands', async (t) => {
  t.same(readAll(`incr  a\n\r\nAUTH "a \\"b" 'c d'\t\r\n`), [['incr', 'a'], [], ['AUTH', 'a "b', 'c d']]);
  for (const line of ['INCR "a', 'GET / HTTP/1.1', 'INCR a HTTP/1.1', 'Host: a', '\x16\x03\x01', 'PROXY TCP4 a b 1 2'])
    t.same(readAll(`${line}\r\nINCR a\r\n`), ['SEGMINT_INVALID_ARGUMENT'], line);
});
