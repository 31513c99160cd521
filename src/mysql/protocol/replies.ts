import { serverError } from '../errors.js';
import type { SentColumn } from './column.js';
import { markers, statuses } from './constants.js';
import type { PacketWriter } from './packet-writer.js';
import { PayloadReader } from './payload-reader.js';

/** How a statement ended. */
export interface Ok {
  affectedRows: number;
  /** A number while that is exact, and a string past 2^53. */
  insertId: number | string;
  serverStatus: number;
  warningStatus: number;
  /** Such as `Rows matched: 2  Changed: 1  Warnings: 0`. */
  info: string;
}

export function readOk(payload: Buffer): Ok {
  const reader = new PayloadReader(payload, 1);
  return {
    affectedRows: reader.sizedInteger(),
    insertId: reader.sizedExactInteger(),
    serverStatus: reader.integer(2),
    warningStatus: reader.integer(2),
    info: reader.atEnd ? '' : reader.sizedText(),
  };
}

/** `changes` are those to the session's state, for a client that tracks them. */
export function writeOk(
  writer: PacketWriter,
  { affectedRows, insertId, warningStatus, info }: Omit<Ok, 'serverStatus'>,
  status: number,
  changes?: Buffer,
): void {
  writer.begin().integer(markers.ok, 1).sizedInteger(affectedRows).sizedInteger(insertId);
  writer.integer(changes ? status | statuses.sessionChanged : status, 2).integer(Math.min(warningStatus, 0xffff), 2);
  if (info || changes) writer.sizedBytes(info);
  if (changes) writer.sizedBytes(changes);
  writer.end();
}

/** A row can begin with the same byte, but is then far longer. */
export function isEof(payload: Buffer): boolean {
  return payload[0] === markers.eof && payload.length < 9;
}

export function readEof(payload: Buffer): Ok {
  const [warningStatus, serverStatus] = [payload.readUInt16LE(1), payload.readUInt16LE(3)];
  return { affectedRows: 0, insertId: 0, serverStatus, warningStatus, info: '' };
}

export function writeEof(writer: PacketWriter, warnings: number, status: number): void {
  writer.begin().integer(markers.eof, 1).integer(Math.min(warnings, 0xffff), 2).integer(status, 2).end();
}

/** A list of definitions, with its end. */
export function writeColumns(
  writer: PacketWriter,
  columns: readonly SentColumn[],
  extended: boolean,
  status: number,
): void {
  for (const column of columns) writer.packet(column.payload(extended));
  writeEof(writer, 0, status);
}

export function readError(payload: Buffer): Error {
  // One that comes in place of the greeting has no state.
  const hasState = payload.toString('latin1', 3, 4) === '#';
  const sqlState = hasState ? payload.toString('latin1', 4, 9) : '';
  return serverError(payload.readUInt16LE(1), sqlState, payload.toString('utf8', hasState ? 9 : 3));
}

export function writeError(writer: PacketWriter, errno: number, sqlState: string, message: string | Buffer): void {
  writer.begin().integer(markers.error, 1).integer(errno, 2).bytes(`#${sqlState}`).bytes(message).end();
}
