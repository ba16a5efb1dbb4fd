'use strict';
/** @import * as api from '../index.d.ts' */
/** @import { Message } from './values.js' */
const { isAbsolute } = require('node:path');
const { Connection } = require('./connection.js');
const { NotCommittedError, PartialError, SteadQError, fromAnswer } = require('./errors.js');
const { Attempt, body, duration, jobMembers, resultMembers } = require('./values.js');

// index.d.ts documents these classes.

/** @typedef {(method: string, params: Message) => Promise<any>} Call */

/** @type {FinalizationRegistry<Connection>} */
const dropped = new FinalizationRegistry((connection) => connection.hangUp());

/** @implements {api.Queue} */
class Queue {
  #command;
  #cwd;
  /** @type {Connection | undefined} */
  #connection;

  /** @param {string} path @param {api.QueueOptions} [options] */
  constructor(path, { command = 'steadq' } = {}) {
    this.#command = [command, 'rpc', '--', path].flat();
    this.#cwd = isAbsolute(path) ? undefined : process.cwd();
  }

  /** @type {Call} */
  #call = (method, params) => {
    if (!this.#connection || this.#connection.ended) {
      dropped.unregister(this);
      this.#connection = new Connection(this.#command, this.#cwd);
      dropped.register(this, this.#connection, this);
    }
    return this.#connection.call(method, params).finally(() => this); // which keeps the queue from being dropped
  };

  /** @type {api.Queue['put']} */
  async put(payload, options) {
    return new Job(this.#call, await this.#call('put', jobMembers({ ...options, payload })));
  }

  /** @type {api.Queue['putMany']} */
  async putMany(jobs, { atomic = false } = {}) {
    /** @type {{jobs: Message[]}} */
    const answer = await this.#call('put_many', { jobs: Array.from(jobs, jobMembers), atomic });
    const results = answer.jobs.map((job) => (job.error ? fromAnswer(job.error) : new Job(this.#call, job)));
    const errors = results.filter((result) => result instanceof SteadQError);
    if (errors.length > 0) {
      const message = `${errors.length} of ${results.length} jobs failed or are in doubt: ${errors[0].message}`;
      throw new PartialError(message, results);
    }
    return results.filter((result) => result instanceof Job);
  }

  /** @type {api.Queue['lease']} */
  async lease(options) {
    const answer = await this.#call('lease', { duration: duration(options?.duration), wait: duration(options?.wait) });
    return answer && new Lease(this.#call, answer);
  }

  /** @type {api.Queue['job']} */
  job(id) {
    return new Job(this.#call, { job_id: id, duplicate: false });
  }

  async stats() {
    return this.#call('stats', {});
  }

  /** @type {api.Queue['resolve']} */
  async resolve(ticket) {
    return (await this.#call('resolve', { ticket })).observed;
  }

  async close() {
    const connection = this.#connection;
    this.#connection = undefined;
    await connection?.close();
  }
}

/** @implements {api.Job} */
class Job {
  #call;

  /** @param {Call} call @param {Message} answer */
  constructor(call, answer) {
    this.#call = call;
    /** @type {string} */ this.id = answer.job_id;
    /** @type {boolean} */ this.duplicate = answer.duplicate;
  }

  /** @type {api.Job['wait']} */
  async wait({ timeout } = {}) {
    return (await this.#call('wait', { job_id: this.id, timeout: duration(timeout) })).state;
  }

  /** @type {api.Job['result']} */
  async result(options) {
    const text = (await this.resultBytes(options)).toString();
    try {
      return JSON.parse(text);
    } catch {
      throw new NotCommittedError(`the result of job ${this.id} is not JSON; use resultBytes()`, 'invalid');
    }
  }

  /** @type {api.Job['resultBytes']} */
  async resultBytes({ timeout } = {}) {
    return body(await this.#call('result', { job_id: this.id, timeout: duration(timeout) }), 'result');
  }

  async inspect() {
    return this.#call('inspect', { job_id: this.id });
  }
}

/** @implements {api.Lease} */
class Lease extends Attempt {
  #call;
  #handle;
  #tooLarge;

  /** @param {Call} call @param {Message} answer */
  constructor(call, answer) {
    super(answer);
    this.#call = call;
    this.#handle = answer.handle;
    this.#tooLarge = !('payload' in answer || 'payload_base64' in answer);
  }

  bytes() {
    if (this.#tooLarge) {
      throw new NotCommittedError(`job ${this.id} is too large for rpc; \`steadq cat\` prints it`, 'too_large');
    }
    return super.bytes();
  }

  /** @type {api.Lease['renew']} */
  async renew(length) {
    this.#handle = (await this.#call('renew', { handle: this.#handle, duration: duration(length) })).handle;
  }

  /** @type {api.Lease['ack']} */
  async ack(result) {
    await this.#call('ack', { handle: this.#handle, ...resultMembers(result) });
  }

  /** @type {api.Lease['retry']} */
  async retry({ delay, error } = {}) {
    await this.#call('retry', { handle: this.#handle, delay: duration(delay), error });
  }

  /** @type {api.Lease['bury']} */
  async bury({ reason, error } = {}) {
    await this.#call('bury', { handle: this.#handle, reason, error });
  }

  async release() {
    await this.#call('release', { handle: this.#handle });
  }
}

module.exports = { Queue };
