import { once } from 'node:events';
import mysql from 'mysql2/promise';
import { logIn } from '../../src/mysql/client/log-in.ts';
import { PacketReader } from '../../src/mysql/protocol/packet-reader.ts';
import { PacketWriter } from '../../src/mysql/protocol/packet-writer.ts';
import { startMysql } from '../../src/server/mysql/start-mysql.ts';
import { ADMIN_TOKEN } from '../support/node.ts';
import { serveHere } from './token-service.ts';

/** A MySQL port for `router` inside this process. It stops when the test ends. */
export async function portHere(t, router, { listener = {}, ...options } = {}) {
  const node = await serveHere(t, options);
  const server = await startMysql(
    { ...node.service, router },
    { host: '127.0.0.1', port: 0, clientTimeoutMs: 30_000, ...listener },
  );
  const { database } = router.runtime.catalog.layout;
  const login = { host: '127.0.0.1', port: server.port, user: 'app', password: ADMIN_TOKEN, database };
  const opened = [];
  t.teardown(() => (opened.forEach((each) => each.destroy()), server.close()));
  const keep = (connection) => (opened.push(connection.on('error', () => {})), connection);
  return {
    ...node,
    server,
    login,
    connect: async (more = {}) => keep(await mysql.createConnection({ ...login, ...more })),
    async connectRaw(capabilities = 0) {
      const client = await rawClient(login, capabilities);
      keep(client.socket);
      return client;
    },
  };
}

export function packet(...parts) {
  return new PacketWriter().packet(Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')))).take();
}

export function int32(value) {
  return new PacketWriter().integer(value, 4).take();
}

/** Logs in to a port or a server, for a test that sends packets of its own. Text is sent as `latin1`, byte for byte. */
export async function rawClient(login, capabilities = 0) {
  const { socket, intake } = await logIn(login, capabilities, 10_000);
  const reader = new PacketReader(2 ** 30);
  intake.onChunk = (chunk) => (reader.push(chunk), socket.emit('moved'));
  const closed = new Promise((resolve) => socket.on('close', () => (socket.emit('moved'), resolve())));
  /** Undefined once the other side has closed. */
  async function read() {
    let payload;
    while (!(payload = reader.next()) && !socket.closed) await once(socket, 'moved').catch(() => {});
    return payload;
  }
  async function readToEof() {
    const payloads = [];
    for (let payload; (payload = await read()); payloads.push(payload))
      if (payload[0] === 0xff || (payload[0] === 0xfe && payload.length < 9)) return { payloads, end: payload };
  }
  const send = (...parts) => void socket.write(packet(...parts));
  return {
    socket,
    closed,
    read,
    readToEof,
    send,
    ask: (...parts) => (send(...parts), read()),
    /** Gives a command's error number, or its columns and rows as they were sent. */
    async run(...parts) {
      send(...parts);
      const first = await read();
      if (first[0] === 0xff) return { errno: first.readUInt16LE(1), message: first.toString('latin1', 9) };
      if (first[0] === 0) return {};
      return { columns: (await readToEof()).payloads, rows: (await readToEof()).payloads };
    },
    query(sql) {
      return this.run([3], sql);
    },
    /** Gives the statement's number as bytes. */
    async prepare(sql) {
      const answer = await this.ask([0x16], sql);
      if (answer[0] === 0xff)
        throw Object.assign(new Error(answer.toString('latin1', 9)), { errno: answer.readUInt16LE(1) });
      for (const at of [7, 5]) if (answer.readUInt16LE(at) > 0) await readToEof();
      return answer.subarray(1, 5);
    },
  };
}
