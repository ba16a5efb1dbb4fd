'use strict';
const { NotCommittedError, PartialError, SteadQError, UnknownOutcomeError, WaitTimeoutError } = require('./errors.js');
const { Queue } = require('./queue.js');
const { Permanent, Retry, Snooze, serve } = require('./serve.js');

// Written as a plain list of names, so that `import { Queue } from 'steadq'` finds them too.
module.exports = {
  NotCommittedError, PartialError, Permanent, Queue, Retry, Snooze, SteadQError, UnknownOutcomeError, WaitTimeoutError,
  serve,
};
