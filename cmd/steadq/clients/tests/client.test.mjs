// Runs cases.json through the Node client, and tries it with many promises.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import * as steadq from 'steadq';

const here = import.meta.dirname;

/** @param {import('node:test').TestContext} t */
function newQueue(t) {
  const folder = mkdtempSync(join(tmpdir(), 'steadq-'));
  process.chdir(folder);
  execFileSync('steadq', ['init', 'q', '--allow-unsupported-fs'], { stdio: 'pipe' });
  const queue = new steadq.Queue('q');
  t.after(async () => {
    await queue.close();
    process.chdir(here);
    rmSync(folder, { recursive: true });
  });
  return queue;
}

/** @param {string} name */
const camel = (name) => name.replace(/_(.)/g, (_, c) => c.toUpperCase());

/** @param {any} value @param {Record<string, any>} named @returns {any} */
function native(value, named) {
  if (Array.isArray(value)) return value.map((item) => native(item, named));
  if (value === null || typeof value !== 'object') return value;
  if ('$bytes' in value) return Buffer.from(value.$bytes, 'base64');
  if ('$integer' in value) return BigInt(value.$integer);
  if ('$seconds' in value) return value.$seconds * 1000;
  if ('$time' in value) return new Date(value.$time);
  if ('$repeat' in value) return value.$repeat[0].repeat(value.$repeat[1]);
  if ('$matches' in value) return new RegExp(value.$matches);
  if ('$of' in value) return String(value.$of).split('.').reduce((object, name) => object[name], named);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [camel(name), native(item, named)]));
}

/** @param {any} got @param {any} want */
function check(got, want) {
  if (want instanceof RegExp) return assert.match(got, want);
  if (want === null || typeof want !== 'object' || Buffer.isBuffer(want)) return assert.deepEqual(got, want);
  if (Array.isArray(want)) assert.equal(got.length, want.length);
  for (const [name, item] of Object.entries(want)) {
    check(got[Object.getOwnPropertyNames(got).find((own) => camel(own) === name) ?? name], item);
  }
}

/** @param {Record<string, any>} step @param {Record<string, any>} named */
async function runStep(step, named) {
  if (step.open) return new steadq.Queue(step.open[1], { command: step.open[0] });
  if (step.steadq) return JSON.parse(execFileSync('steadq', ['--json', ...step.steadq], { encoding: 'utf8' })).job_id;
  if (step.work) {
    const handler = [process.execPath, join(here, 'handler.mjs')];
    return execFileSync('steadq', ['work', 'q', '--persistent', ...step.work, '--', ...handler], { stdio: 'pipe' });
  }
  const [name, member] = step.call.split('.');
  const args = native([...(step.args ?? []), ...(step.options ? [step.options] : [])], named);
  const outcome = Promise.resolve(named[name][camel(member)](...args));
  if (step.fails) {
    const error = await outcome.then(() => assert.fail('it did not fail'), (cause) => cause);
    assert.ok(error instanceof Reflect.get(steadq, step.fails[0]), error);
    check(error, native(step.fails[1], named));
    return error;
  }
  if ('gives' in step) check(await outcome, native(step.gives, named));
  return outcome;
}

for (const [name, steps] of Object.entries(JSON.parse(readFileSync(join(here, 'cases.json'), 'utf8')).cases)) {
  test(name, async (t) => {
    /** @type {Record<string, any>} */
    const named = { q: newQueue(t) };
    for (const step of steps) {
      named[step.as] = await runStep(step, named).catch((cause) => {
        throw new Error(`in ${JSON.stringify(step)}`, { cause });
      });
    }
  });
}

test('puts that are open together keep their order, and a waiting call blocks none', async (t) => {
  const queue = newQueue(t);
  const waiting = (await queue.put('first')).result();
  const jobs = await Promise.all(Array.from({ length: 1000 }, (_, n) => queue.put(n)));
  const ids = jobs.map((job) => job.id);
  assert.deepEqual(ids, [...new Set(ids)].sort());
  await (await queue.lease())?.ack([1]);
  assert.deepEqual(await waiting, [1]);
});

test('close ends a waiting call, and lets a put finish', async (t) => {
  const queue = newQueue(t);
  const refused = assert.rejects(queue.lease({ wait: '1h' }), { kind: 'closed' });
  const put = queue.put('x', { delay: '1h' });
  await queue.close();
  await refused;
  assert.equal((await (await put).inspect()).state, 'delayed');
});

test('a program that never closes its queue exits once its calls have ended', (t) => {
  newQueue(t);
  const program = `new (require('steadq').Queue)(process.argv[1]).put('x').then((job) => console.log(job.id))`;
  const printed = execFileSync(process.execPath, ['-e', program, join(process.cwd(), 'q')], { cwd: here });
  assert.match(printed.toString(), /^[0-9a-f]{32}\n$/);
});

test('a value that JSON would turn into null is refused', async (t) => {
  const queue = newQueue(t);
  await assert.rejects(queue.put('x', { at: new Date('soon') }), RangeError);
  await assert.rejects(queue.put('x', { priority: NaN }), RangeError);
  await assert.rejects(queue.put(undefined), TypeError);
});
