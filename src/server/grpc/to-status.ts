import { Metadata, status, type StatusObject } from '@grpc/grpc-js';
import type { ErrorCode, SegmintError } from '../../errors.js';
import { OverBudget } from '../memory/budget.js';

const STATUSES: Record<ErrorCode, status> = {
  SEGMINT_INVALID_ARGUMENT: status.INVALID_ARGUMENT,
  SEGMINT_UNSUPPORTED_SQL: status.INVALID_ARGUMENT,
  SEGMINT_UNAUTHENTICATED: status.UNAUTHENTICATED,
  SEGMINT_FORBIDDEN: status.PERMISSION_DENIED,
  SEGMINT_UNKNOWN_TAG: status.NOT_FOUND,
  SEGMINT_NOT_FOUND: status.NOT_FOUND,
  SEGMINT_CONFLICT: status.FAILED_PRECONDITION,
  SEGMINT_EXHAUSTED: status.OUT_OF_RANGE,
  SEGMINT_STORE_MISMATCH: status.FAILED_PRECONDITION,
  SEGMINT_TOO_LARGE: status.RESOURCE_EXHAUSTED,
  SEGMINT_BAD_CONFIG: status.INTERNAL,
  SEGMINT_INTERNAL: status.INTERNAL,
  SEGMINT_UNAVAILABLE: status.UNAVAILABLE,
  SEGMINT_OVERLOADED: status.UNAVAILABLE,
  SEGMINT_UNCONFIRMED: status.UNAVAILABLE,
  SEGMINT_CLOSED: status.UNAVAILABLE,
};

export function toStatus(failure: SegmintError): StatusObject {
  const { code, message } = failure;
  const metadata = new Metadata();
  metadata.set('segmint-code', code);
  return {
    code: failure instanceof OverBudget ? status.RESOURCE_EXHAUSTED : STATUSES[code],
    details: message,
    metadata,
  };
}
