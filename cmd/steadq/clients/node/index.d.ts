/**
 * Client for SteadQ, a crash-safe job queue in a directory.
 *
 * A {@link Queue} talks to a child process, `steadq rpc`. The other side is a program that calls {@link serve},
 * run as `steadq work jobs --persistent -- node handler.js`.
 */

/** Milliseconds, or text as on the command line, such as `'1h30m'`. */
export type Duration = number | string;

/** The flags of `steadq put` that describe a job. `steadq help put` explains them. */
export interface JobOptions {
  priority?: number;
  delay?: Duration;
  at?: Date | string;
  maxAttempts?: number;
  timeout?: Duration;
  contentType?: string;
  meta?: Record<string, string | number | bigint | boolean>;
  producerId?: string;
  traceContext?: string;
  key?: string;
  unique?: boolean;
  keyTtl?: Duration;
  limitKey?: string;
  limit?: number;
  keyUntil?: 'leased';
  orderKey?: string;
  rateKey?: string;
  /** As in '10/1s'. */
  rate?: string;
  expire?: Duration;
  group?: string;
  after?: string;
  result?: boolean;
}

/** One job for {@link Queue.putMany}. */
export interface NewJob extends JobOptions {
  payload: unknown;
}

export interface QueueOptions {
  /** The program, or it and its first arguments, such as `['ssh', 'host', 'steadq']`. Default `'steadq'`. */
  command?: string | string[];
}

/**
 * A queue that `steadq init` has made. Any number of calls may be open at once.
 *
 * The first call starts `COMMAND rpc PATH`, and so does the first after that process has ended. An idle queue
 * does not keep the program from exiting.
 */
export class Queue {
  constructor(path: string, options?: QueueOptions);
  /** Adds a job, durably. Bytes and text are stored as they are, and any other value as JSON. */
  put(payload: unknown, options?: JobOptions): Promise<Job>;
  /** Adds jobs under shared barriers; with `atomic`, all of them or none. See {@link PartialError}. */
  putMany(jobs: Iterable<NewJob>, options?: { atomic?: boolean }): Promise<Job[]>;
  /** Takes the next job for `duration`, or gives null if there is none within `wait`. */
  lease(options?: { duration?: Duration; wait?: Duration }): Promise<Lease | null>;
  /** Stands for a job that was put earlier, or elsewhere. */
  job(id: string): Job;
  /** What `steadq stats --json` prints. */
  stats(): Promise<Record<string, any>>;
  /** Finds out how an unknown outcome ended: `'destination'` means that the change was made. */
  resolve(ticket: string): Promise<string>;
  /** Ends the child process, and with it the calls that are waiting. Leases stay in force. */
  close(): Promise<void>;
}

/** A job in a queue. */
export interface Job {
  readonly id: string;
  /** The put added nothing, because this job had its key. */
  readonly duplicate: boolean;
  /** Waits until the job is finished. */
  wait(options?: { timeout?: Duration }): Promise<'acked' | 'dead' | 'quarantine'>;
  /** Waits for the result, and reads it as JSON. A job that ends without one gives a {@link NotCommittedError}. */
  result<T = unknown>(options?: { timeout?: Duration }): Promise<T>;
  /** Like `result`, for one that is not JSON, such as a command's output. */
  resultBytes(options?: { timeout?: Duration }): Promise<Buffer>;
  /** What `steadq inspect --json` prints. */
  inspect(): Promise<Record<string, any>>;
}

/** A job that this process has in hand. */
export interface Attempt {
  readonly id: string;
  readonly attempt: number;
  readonly maxAttempts: number;
  /** An integer that a number cannot hold exactly comes as text, and so does every value under `serve`. */
  readonly meta: Record<string, unknown>;
  readonly contentType: string;
  /** The group that it waited for. */
  readonly after: string | undefined;
  /** The name of the schedule that made it. */
  readonly schedule: string | undefined;
  /** Its time in that schedule, as RFC 3339 text in the schedule's zone. */
  readonly scheduledFor: string | undefined;
  /** The payload. */
  bytes(): Buffer;
  /** The payload, read as UTF-8. */
  text(): string;
  /** The payload, read by `JSON.parse`. */
  json<T = any>(): T;
}

/** The right to settle one job, by ack, retry, bury or release. Nothing renews it but `renew`. */
export interface Lease extends Attempt {
  /** Makes the lease end `duration` from now. */
  renew(duration?: Duration): Promise<void>;
  /** Marks the job as done, and keeps `result`: bytes as they are, and any other value as JSON. */
  ack(result?: unknown): Promise<void>;
  /** Fails this attempt. `error` goes into the job's history. */
  retry(options?: { delay?: Duration; error?: string }): Promise<void>;
  /** Makes the job dead, whatever attempts it has left. `steadq help bury` lists the reasons. */
  bury(options?: { reason?: string | number; error?: string }): Promise<void>;
  /** Hands the job back. The attempt does not count. */
  release(): Promise<void>;
}

/** A job under {@link serve}. It is valid until the handler ends. */
export interface Task extends Attempt {
  /** The absolute path of its queue. */
  readonly queue: string;
  /** Its W3C trace context. */
  readonly traceparent: string | undefined;
  readonly tracestate: string | undefined;
  /** The file that holds a large payload, for a handler that would rather stream it. */
  readonly payloadFile: string | undefined;
  /** Says how far the job has got, from 0 to 1. */
  progress(fraction: number, text?: string): void;
}

/**
 * Runs `handler` on each job from `steadq work --persistent`, one at a time, until the worker has no more.
 *
 * What it returns is the job's result: bytes as they are, and any other value but undefined as JSON. If it
 * throws, the attempt fails; see {@link Permanent}, {@link Retry} and {@link Snooze}. From this call on,
 * `console.log` and `process.stdout` write to stderr.
 */
export function serve(handler: (task: Task) => unknown): Promise<void>;

/** Thrown by a handler, it makes the job dead, whatever attempts it has left. */
export class Permanent extends Error {}

/** Thrown by a handler, it fails the attempt, and has the next one wait `delay` ms in place of the backoff. */
export class Retry extends Error {
  constructor(message: string, options: { delay: number });
}

/** Thrown by a handler, it puts the job off for `delay` ms. The attempt does not count. */
export class Snooze extends Error {
  constructor(delay: number);
}

/** A call failed. */
export class SteadQError extends Error {
  /** A fixed word for the cause, such as `'lease_lost'`. */
  readonly kind: string;
}

/** The call changed nothing, so it is safe to repeat. */
export class NotCommittedError extends SteadQError {}

/** The job was not finished in time. It stays in the queue. */
export class WaitTimeoutError extends NotCommittedError {}

/** The change may have been made. */
export class UnknownOutcomeError extends SteadQError {
  /** For {@link Queue.resolve}. There is none if the child process died. */
  readonly ticket: string | undefined;
}

/** The jobs of {@link Queue.putMany} did not all succeed. */
export class PartialError extends SteadQError {
  readonly results: (Job | SteadQError)[];
}
