'use strict';
/** @import * as api from '../index.d.ts' */

/** @implements {api.SteadQError} */
class SteadQError extends Error {
  /** @param {string} message */
  constructor(message, kind = 'other') {
    super(message);
    this.name = new.target.name;
    this.kind = kind;
  }
}

class NotCommittedError extends SteadQError {}

class WaitTimeoutError extends NotCommittedError {}

/** @implements {api.UnknownOutcomeError} */
class UnknownOutcomeError extends SteadQError {
  /** @param {string} message @param {string} [ticket] */
  constructor(message, ticket) {
    super(message, 'unknown_outcome');
    this.ticket = ticket;
  }
}

/** @implements {api.PartialError} */
class PartialError extends SteadQError {
  /** @param {string} message @param {(api.Job | api.SteadQError)[]} results */
  constructor(message, results) {
    super(message, 'partial');
    this.results = results;
  }
}

/** @param {{message: string, data: {outcome: string, kind: string, ticket?: string}}} error */
function fromAnswer({ message, data }) {
  if (data.outcome !== 'not_committed') return new UnknownOutcomeError(message, data.ticket);
  if (data.kind === 'timeout') return new WaitTimeoutError(message, data.kind);
  return new NotCommittedError(message, data.kind);
}

module.exports = { SteadQError, NotCommittedError, WaitTimeoutError, UnknownOutcomeError, PartialError, fromAnswer };
