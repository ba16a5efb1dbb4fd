'use strict';
// The handler's side of `steadq work --persistent`. index.d.ts documents it.
/** @import * as api from '../index.d.ts' */
/** @import { Message } from './values.js' */
const { readFileSync } = require('node:fs');
const { Attempt, lines, resultMembers } = require('./values.js');

class Permanent extends Error {}

class Retry extends Error {
  /** @param {string} message @param {{delay: number}} options */
  constructor(message, { delay }) {
    super(message);
    this.seconds = seconds(delay);
  }
}

class Snooze extends Error {
  /** @param {number} delay */
  constructor(delay) {
    super('snoozed');
    this.seconds = seconds(delay);
  }
}

/** @param {number} milliseconds */
function seconds(milliseconds) {
  if (!Number.isFinite(milliseconds)) throw new RangeError(`${milliseconds} is not a number of milliseconds`);
  return milliseconds / 1000;
}

/** @implements {api.Task} */
class Task extends Attempt {
  #report;

  /** @param {Message} message @param {(progress: Message) => void} report */
  constructor(message, report) {
    super(message);
    /** @type {string} */ this.queue = message.queue;
    /** @type {string | undefined} */ this.traceparent = message.traceparent;
    /** @type {string | undefined} */ this.tracestate = message.tracestate;
    /** @type {string | undefined} */ this.payloadFile = message.payload_file;
    this.#report = report;
  }

  bytes() {
    return this.payloadFile === undefined ? super.bytes() : readFileSync(this.payloadFile);
  }

  /** @type {api.Task['progress']} */
  progress(fraction, text = '') {
    if (Number.isFinite(fraction)) this.#report({ progress: fraction, text }); // 0/0 is no reason to fail a job
  }
}

/** @type {typeof api.serve} */
async function serve(handler) {
  // Node cannot duplicate a descriptor, so this is as far as stray output can be caught.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = /** @type {typeof write} */ (process.stderr.write.bind(process.stderr));

  for await (const line of lines(process.stdin)) {
    let answered = false; // after which progress would be taken for the next job's
    const task = new Task(JSON.parse(line), (progress) => answered || write(`${JSON.stringify(progress)}\n`));
    const answer = await attempt(handler, task);
    answered = true;
    write(`${JSON.stringify({ job_id: task.id, ...answer })}\n`);
  }
}

/** @param {(task: Task) => unknown} handler @param {Task} task */
async function attempt(handler, task) {
  try {
    return { ok: true, ...resultMembers(await handler(task)) };
  } catch (error) {
    if (error instanceof Snooze) return { ok: false, snooze: error.seconds };
    if (error instanceof Retry) return { ok: false, error: error.message, retry_after: error.seconds };
    if (error instanceof Permanent) return { ok: false, error: error.message, permanent: true };
    console.error(error);
    return { ok: false, error: String(error) };
  }
}

module.exports = { Permanent, Retry, Snooze, serve };
