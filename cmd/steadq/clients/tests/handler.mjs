// The handler of cases.json.
import { Permanent, Retry, Snooze, serve } from 'steadq';

await serve(async (task) => {
  console.log('stray');
  process.stdout.write('stray');
  switch (task.meta.do) {
    case 'double':
      task.progress(0.5, 'half way');
      return { n: 2 * task.json().n };
    case 'echo':
      return task.bytes();
    case 'measure':
      return { bytes: task.bytes().length, from_file: task.payloadFile !== undefined };
    case 'describe':
      return [
        task.queue, task.contentType, task.after, task.schedule, task.scheduledFor, task.traceparent, task.tracestate,
      ];
    case 'nothing':
      return undefined;
    case 'permanent':
      throw new Permanent('hopeless');
    case 'retry':
      throw new Retry('later', { delay: 3_600_000 });
    case 'snooze':
      throw new Snooze(3_600_000);
    default:
      throw new Error('broken');
  }
});
