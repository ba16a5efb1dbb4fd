'use strict';
// How JavaScript's values are written in both protocols.
/** @import * as api from '../index.d.ts' */
const { randomUUID } = require('node:crypto');

/** @typedef {Record<string, any>} Message */

const DURATIONS = new Set(['delay', 'timeout', 'keyTtl', 'expire']);

// JSON.stringify cannot write a BigInt as a number, so it goes through as a string that no data can match.
const BIGINT = randomUUID();
const MARKED_BIGINT = new RegExp(`"${BIGINT}(-?\\d+)"`, 'g');

/** @param {unknown} value */
function toJSON(value) {
  const text = JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? BIGINT + item : item));
  if (text === undefined) throw new TypeError(`${typeof value} cannot be written as JSON`);
  return text.replace(MARKED_BIGINT, '$1');
}

/** @param {api.Duration | undefined} value */
function duration(value) {
  return typeof value === 'number' ? `${value.toFixed(3)}ms` : value;
}

/** Returns undefined for a value that is not binary. @param {unknown} value */
function base64(value) {
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString('base64');
  if (!ArrayBuffer.isView(value)) return undefined;
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64');
}

/** Bytes and text are stored as they are, and any other payload as JSON. @param {api.NewJob} job */
function jobMembers({ payload, ...options }) {
  /** @type {Message} */
  const members = {};
  for (const [name, value] of Object.entries(/** @type {Message} */ (options))) {
    // An invalid Date would be written as null, and the job would run at once.
    const written = value instanceof Date ? value.toISOString() : value;
    if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`${name} cannot be ${value}`);
    members[name.replace(/[A-Z]/g, (c) => `_${c.toLowerCase()}`)] = DURATIONS.has(name) ? duration(value) : written;
  }
  const binary = base64(payload);
  if (binary !== undefined) return { ...members, payload_base64: binary };
  if (typeof payload === 'string') return { ...members, payload };
  return { ...members, content_type: members.content_type ?? 'application/json', payload: toJSON(payload) };
}

/**
 * Bytes are stored as they are, and any other result as JSON, so that it comes back as it was.
 * @param {unknown} result
 */
function resultMembers(result) {
  if (result === undefined) return {};
  const binary = base64(result);
  return binary === undefined ? { result: toJSON(result) } : { result_base64: binary };
}

/** Returns the payload or the result in a message. @param {Message} message @param {string} name */
function body(message, name) {
  return name in message ? Buffer.from(message[name]) : Buffer.from(message[`${name}_base64`], 'base64');
}

/**
 * Splits at LF only, where readline also splits at characters that JSON allows.
 * @param {NodeJS.ReadableStream} stream
 */
async function* lines(stream) {
  let start = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    const parts = String(chunk).split('\n');
    parts[0] = start + parts[0];
    start = parts.pop() ?? '';
    yield* parts;
  }
}

/** @implements {api.Attempt} */
class Attempt {
  #message;

  /** @param {Message} message */
  constructor(message) {
    this.#message = message;
    /** @type {string} */ this.id = message.job_id;
    /** @type {number} */ this.attempt = message.attempt;
    /** @type {number} */ this.maxAttempts = message.max_attempts;
    /** @type {api.Attempt['meta']} */ this.meta = message.meta ?? {};
    /** @type {string} */ this.contentType = message.content_type;
    /** @type {string | undefined} */ this.after = message.after;
    /** @type {string | undefined} */ this.schedule = message.schedule;
    /** @type {string | undefined} */ this.scheduledFor = message.scheduled_for;
  }

  /** @returns {Buffer} */
  bytes() {
    return body(this.#message, 'payload');
  }

  text() {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(this.bytes());
  }

  json() {
    return JSON.parse(this.text().replace(/^\ufeff/, ''));
  }
}

module.exports = { Attempt, body, duration, jobMembers, lines, resultMembers, toJSON };
