import { connect } from 'node:http2';
import { setImmediate as nextTurn } from 'node:timers/promises';

// A gRPC caller written from the wire format, over node:http2 alone.

function varint(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** A framed message with a tag in field 1 and a count in field 2. */
export function frame(tag, count = undefined) {
  const fields = [
    10,
    ...varint(tag.length),
    ...Buffer.from(tag),
    ...(count === undefined ? [] : [16, ...varint(count)]),
  ];
  const header = Buffer.alloc(5);
  header.writeUInt32BE(fields.length, 1);
  return Buffer.concat([header, Buffer.from(fields)]);
}

/** Reads framed messages whose field 1 is packed integers. */
export function readIdLists(bytes) {
  const lists = [];
  for (let at = 0; at < bytes.length;) {
    const end = at + 5 + bytes.readUInt32BE(at + 1);
    const numbers = [];
    for (at += 5; at < end;) {
      let number = 0n;
      for (let shift = 0n, more = true; more; shift += 7n, at++) {
        number |= BigInt(bytes[at] & 127) << shift;
        more = bytes[at] > 127;
      }
      numbers.push(number);
    }
    // The first two are the field's key and its length.
    lists.push(numbers.slice(2));
  }
  return lists;
}

export function dial(t, port, headers) {
  const session = connect(`http://127.0.0.1:${port}`).on('error', () => {});
  t.teardown(() => session.destroy());

  /** Opens a call. Nothing is read until `result()`. */
  function open(method, more = {}) {
    const path = `/segmint.v1.IdService/${method}`;
    const grpc = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
    const stream = session.request({ ...grpc, ...headers, ...more }).on('error', () => {});
    const metadata = {};
    for (const event of ['response', 'trailers']) stream.on(event, (fields) => Object.assign(metadata, fields));
    async function result() {
      const chunks = [];
      await new Promise((resolve) =>
        stream
          .on('data', (chunk) => chunks.push(chunk))
          .on('end', resolve)
          .on('close', resolve),
      );
      // Node 20 uses freed memory if a client's stream is closed while its last frame is being read.
      await nextTurn();
      stream.close();
      return { status: Number(metadata['grpc-status']), metadata, lists: readIdLists(Buffer.concat(chunks)) };
    }
    return { stream, result };
  }

  function next(tag, count = undefined, more = {}) {
    const call = open('Next', more);
    call.stream.end(frame(tag, count));
    return call.result();
  }
  return { session, open, next };
}
