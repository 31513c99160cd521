import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply, onSendHookHandler } from 'fastify';
import { Chain } from '../../chain.js';
import { type Budget, bytesForIds, type Claim, OverBudget } from './budget.js';

/** A shorter answer is part of what a connection is counted as. */
const SHORT_ANSWER_BYTES = 2048;
/** For reading every tag and describing it. Their number is not known beforehand. */
const LISTING_BYTES = 24 * 2 ** 20;

/** Each HTTP request's claim on the budget. It is opened on first use, and closed with the response or the connection. */
export class HttpClaims {
  readonly #budget: Budget;
  readonly #bySocket = new Map<Socket, Chain<Claim>>();
  /** Unlike a Map, it lets its entries die young. */
  readonly #byResponse = new WeakMap<ServerResponse, Claim>();

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  of(response: ServerResponse): Claim {
    const { socket } = response.req;
    const known = this.#byResponse.get(response);
    if (known) return known;
    const claim = this.#budget.claim(socket);
    if (socket.destroyed || response.destroyed) return (claim.close(), claim);
    const claims = this.#bySocket.get(socket) ?? this.#follow(socket);
    const link = claims.add(claim);
    this.#byResponse.set(response, claim);
    response.once('close', () => {
      claims.remove(link);
      this.#byResponse.delete(response);
      claim.close();
    });
    return claim;
  }

  /** Runs `draw` once there is room for an answer of `count` IDs, so that a refusal uses none. */
  withRoomForIds<T>(reply: FastifyReply, count: number, draw: () => T | Promise<T>): T | Promise<T> {
    const bytes = bytesForIds(count);
    if (bytes === 0) return draw();
    const claim = this.of(reply.raw);
    const drawn = claim.reserve(bytes)?.then(draw) ?? draw();
    return drawn instanceof Promise ? claim.during(drawn) : drawn;
  }

  async withRoomForListing<T>(reply: FastifyReply, list: () => Promise<T>): Promise<T> {
    const claim = this.of(reply.raw);
    await claim.reserve(Math.min(LISTING_BYTES, this.#budget.largestBytes / 2));
    return claim.during(list());
  }

  /** Counts an answer until it has been read. The answer to a body may report a change, so it is sent whatever the budget says. */
  readonly onSend: onSendHookHandler = (request, reply, payload, done) => {
    const bytes = typeof payload === 'string' && payload.length > SHORT_ANSWER_BYTES ? 2 * payload.length : 0;
    if (bytes === 0) return done();
    const claim = this.of(reply.raw);
    const mayRefuse = bytes > claim.bytes && request.body === undefined && reply.statusCode === 200;
    if (mayRefuse && !claim.tryTake(bytes - claim.bytes, true)) return done(new OverBudget());
    claim.settleAt(bytes);
    done();
  };

  /** A response that is still queued behind another is not told when the connection closes. */
  #follow(socket: Socket): Chain<Claim> {
    const claims = new Chain<Claim>();
    this.#bySocket.set(socket, claims);
    socket.once('close', () => {
      this.#bySocket.delete(socket);
      // The last first, or what the others free would go to waiters that are about to be closed.
      for (const claim of claims.newestFirst()) claim.close();
    });
    return claims;
  }
}
