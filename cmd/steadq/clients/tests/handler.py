"""The handler of cases.json."""

import subprocess

import steadq


async def double(task: steadq.Task) -> object:
    task.progress(0.5, "half way")
    return {"n": 2 * task.json()["n"]}


def handle(task: steadq.Task) -> object:
    print("stray")
    subprocess.run(["sh", "-c", "cat; echo stray"], check=True)
    action = task.meta["do"]
    if action == "double":
        return double(task)
    if action == "echo":
        return task.bytes()
    if action == "measure":
        return {"bytes": len(task.bytes()), "from_file": task.payload_file is not None}
    if action == "describe":
        origin = [task.schedule, task.scheduled_for, task.traceparent, task.tracestate]
        return [task.queue, task.content_type, task.after, *origin]
    if action == "nothing":
        return None
    raise {
        "fail": ValueError("broken"),
        "permanent": steadq.Permanent("hopeless"),
        "retry": steadq.Retry("later", delay=3600),
        "snooze": steadq.Snooze(3600),
    }[action]


steadq.serve(handle)
