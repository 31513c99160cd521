import { connect, type Socket } from 'node:net';
import type { ConnectionOptions } from 'mysql2';

const HEADER_BYTES = 4;
/** From the zero that ends the server's version: that zero, the connection's ID, 8 bytes of salt and a filler. */
const BYTES_BEFORE_CAPABILITIES = 14;
const CLIENT_SSL = 0x800;

export type SocketFactory = (connection: { config: ConnectionOptions }) => Socket;

/**
 * Makes mysql2's `stream` option, which it calls with each new connection's settings. mysql2 either demands TLS or never
 * uses it, so `tlsIfOffered` is put into those settings or taken out when the server's greeting arrives.
 */
export function socketFactory(
  address: { host: string; port: number } | { path: string },
  tlsIfOffered: ConnectionOptions['ssl'],
): SocketFactory {
  return ({ config }) => {
    const { enableKeepAlive: keepAlive, keepAliveInitialDelay } = config;
    const socket = connect({ ...address, noDelay: true, keepAlive, keepAliveInitialDelay });
    let greeting = Buffer.alloc(0);
    // Added before mysql2's own listener, so it hears each chunk first.
    const listen = (chunk: Buffer): void => {
      greeting = Buffer.concat([greeting, chunk]);
      if (greeting.length < HEADER_BYTES || greeting.length < HEADER_BYTES + greeting.readUIntLE(0, 3)) return;
      socket.off('data', listen);
      config.ssl = offersTls(greeting) ? tlsIfOffered : undefined;
    };
    return tlsIfOffered ? socket.on('data', listen) : socket;
  };
}

/** An error in place of the greeting ends the connection, whatever this says. */
function offersTls(greeting: Buffer): boolean {
  const at = greeting.indexOf(0, HEADER_BYTES) + BYTES_BEFORE_CAPABILITIES;
  return at + 2 <= greeting.length && (greeting.readUInt16LE(at) & CLIENT_SSL) !== 0;
}
