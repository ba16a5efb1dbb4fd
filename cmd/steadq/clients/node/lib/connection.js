'use strict';
/** @import { Socket } from 'node:net' */
/** @import { Message } from './values.js' */
const { spawn } = require('node:child_process');
const { NotCommittedError, UnknownOutcomeError, fromAnswer } = require('./errors.js');
const { lines, toJSON } = require('./values.js');

const PROTOCOL = 1;
const HELLO = 0; // the id of the first call

/** One `steadq rpc` process, and the calls that are open on it. */
class Connection {
  ended = false;
  #child;
  #hello;
  #closed;
  #nextId = HELLO + 1;
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #open = new Map();

  /** @param {string[]} command @param {string | undefined} cwd */
  constructor([program, ...args], cwd) {
    // Detached, it misses Ctrl-C, so that the program can still use it as it winds up.
    this.#child = spawn(program, args, { cwd, detached: true, stdio: ['pipe', 'pipe', 'inherit'] });
    /** @type {Promise<string>} */
    const exited = new Promise((resolve) => {
      this.#child.on('error', (cause) => resolve(`cannot run (${cause.message}); install it, or give \`command\``));
      this.#child.on('exit', (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with ${code}`));
    });
    this.#child.stdin.on('error', () => {}); // the reader learns of the death too
    this.#hello = this.#send(HELLO, toJSON({ jsonrpc: '2.0', id: HELLO, method: 'hello' }));
    this.#closed = this.#read(exited);
  }

  /** @param {string} method @param {Message} params @returns {Promise<any>} */
  async call(method, params) {
    const limit = (await this.#hello).max_line_bytes;
    const id = this.#nextId++;
    const line = toJSON({ jsonrpc: '2.0', id, method, params });
    if (Buffer.byteLength(line) > limit) {
      throw new NotCommittedError(`a call takes up to ${limit >> 20} MiB; \`steadq put\` takes any size`, 'too_large');
    }
    if (this.ended) throw new NotCommittedError('steadq rpc ended before the call was sent', 'closed');
    return this.#send(id, line);
  }

  /** Ends the calls that are waiting, and lets the others finish. */
  async close() {
    await this.call('shutdown', {}).catch(() => {}); // then it has ended already
    this.#keepAlive(true);
    this.ended = true;
    await this.#closed;
  }

  /** Has the process end, when no call is open. */
  hangUp() {
    this.ended = true;
    this.#child.stdin.end();
  }

  /** @param {number} id @param {string} line @returns {Promise<any>} */
  #send(id, line) {
    this.#keepAlive(true);
    this.#child.stdin.write(`${line}\n`);
    return new Promise((resolve, reject) => this.#open.set(id, { resolve, reject }));
  }

  /** An idle connection does not keep the program from exiting. @param {boolean} busy */
  #keepAlive(busy) {
    for (const handle of [this.#child, /** @type {Socket} */ (this.#child.stdout)]) {
      handle[busy ? 'ref' : 'unref']();
    }
  }

  /** @param {Promise<string>} exited */
  async #read(exited) {
    let garbled;
    try {
      for await (const line of lines(this.#child.stdout)) this.#deliver(JSON.parse(line));
    } catch (cause) {
      garbled = `wrote something that is no answer (${cause})`;
      this.#child.kill('SIGKILL');
    }
    this.hangUp();
    const status = await exited;
    const how = garbled ?? status;
    for (const [id, { reject }] of this.#open) {
      reject(id === HELLO
        ? new NotCommittedError(`steadq rpc did not start: it ${how}`)
        : new UnknownOutcomeError(`outcome unknown: steadq rpc ${how} during the call`));
    }
  }

  /** @param {Message} message */
  #deliver(message) {
    const id = this.#open.has(HELLO) ? HELLO : message.id;
    let error = message.error && fromAnswer(message.error);
    if (id === HELLO && (error || message.result.protocol !== PROTOCOL)) {
      error ??= new NotCommittedError('steadq rpc speaks another version; update this package');
      this.hangUp();
    }
    const call = this.#open.get(id);
    this.#open.delete(id);
    if (!this.ended) this.#keepAlive(this.#open.size > 0);
    if (error) call?.reject(error);
    else call?.resolve(message.result);
  }
}

module.exports = { Connection };
