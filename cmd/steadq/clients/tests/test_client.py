"""Runs cases.json through the Python client, and tries it with threads and forks."""

from __future__ import annotations

import base64
import contextlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any, Callable

import steadq

HERE = Path(__file__).resolve().parent


@contextlib.contextmanager
def new_queue() -> Iterator[steadq.Queue]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["steadq", "init", "q", "--allow-unsupported-fs"], check=True, capture_output=True)
        with steadq.Queue("q") as queue:
            yield queue


class SharedCases(unittest.TestCase):
    def test_cases(self) -> None:
        for name, steps in json.loads((HERE / "cases.json").read_bytes())["cases"].items():
            with self.subTest(name), new_queue() as queue:
                self.named: dict[str, Any] = {"q": queue}
                for step in steps:
                    self.named[step.get("as", "")] = self.run_step(step)

    def run_step(self, step: dict[str, Any]) -> Any:
        if "open" in step:
            return steadq.Queue(step["open"][1], command=step["open"][0])
        if "steadq" in step:
            output = subprocess.run(["steadq", "--json", *step["steadq"]], check=True, capture_output=True).stdout
            return json.loads(output).get("job_id")
        if "work" in step:
            handler = [sys.executable, str(HERE / "handler.py")]
            work = ["steadq", "work", "q", "--persistent", *step["work"], "--", *handler]
            return subprocess.run(work, check=True, capture_output=True)
        method = self.member(step["call"])
        args, options = self.native(step.get("args", [])), self.native(step.get("options", {}))
        if "fails" in step:
            with self.assertRaises(getattr(steadq, step["fails"][0]), msg=step) as raised:
                method(*args, **options)
            raised.exception.message = str(raised.exception)
            self.check(raised.exception, self.native(step["fails"][1]), step)
            return raised.exception
        value = method(*args, **options)
        if "gives" in step:
            self.check(value, self.native(step["gives"]), step)
        return value

    def member(self, path: str) -> Any:
        name, _, member = path.partition(".")
        return getattr(self.named[name], member) if member else self.named[name]

    def native(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.native(item) for item in value]
        if not isinstance(value, dict):
            return value
        forms: dict[str, Callable[[Any], Any]] = {
            "$bytes": base64.b64decode,
            "$integer": int,
            "$seconds": float,
            "$time": datetime.fromisoformat,
            "$repeat": lambda pair: pair[0] * pair[1],
            "$of": self.member,
        }
        for form in forms.keys() & value.keys():
            return forms[form](value[form])
        return {name: self.native(item) for name, item in value.items()}

    def check(self, got: Any, want: Any, step: object) -> None:
        if isinstance(want, list):
            self.assertEqual(len(got), len(want), step)
            for pair in zip(got, want):
                self.check(*pair, step)
        elif not isinstance(want, dict):
            self.assertEqual(got, want, step)
        elif "$matches" in want:
            self.assertRegex(got, want["$matches"], step)
        else:
            for name, item in want.items():
                self.check(got[name] if isinstance(got, dict) else getattr(got, name), item, step)


def put_and_look(queue: steadq.Queue, n: int) -> bool:
    """Reports whether a caller got the answers to its own calls."""
    return bool(queue.put(n, meta={"n": n}).inspect()["meta"] == {"n": n})


class Concurrency(unittest.TestCase):
    def test_a_waiting_thread_blocks_no_other(self) -> None:
        with new_queue() as queue, ThreadPoolExecutor(16) as pool:
            waiting = pool.submit(queue.put("first").result)
            self.assertTrue(all(pool.map(put_and_look, [queue] * 100, range(100))))
            lease = queue.lease()
            assert lease
            lease.ack([1])
            self.assertEqual(waiting.result(), [1])

    def test_a_forked_child_has_a_process_of_its_own(self) -> None:
        with new_queue() as queue, ThreadPoolExecutor(4) as pool:
            job = queue.put("before the fork")
            busy = pool.map(put_and_look, [queue] * 100, range(100))  # so that forks meet held locks
            children = []
            for n in range(8):
                if (pid := os.fork()) == 0:
                    passed = False
                    try:
                        passed = put_and_look(queue, n) and job.inspect()["state"] == "ready"
                        queue.close()
                    finally:
                        os._exit(not passed)
                children.append(pid)
            self.assertEqual([os.waitpid(pid, 0)[1] for pid in children], [0] * 8)
            self.assertTrue(all(busy))
            self.assertEqual(queue.stats()["ready"]["objects"], 109)

    def test_multiprocessing_can_pass_a_queue(self) -> None:
        with new_queue() as queue, multiprocessing.Pool(2) as pool:
            queue.stats()
            self.assertTrue(all(pool.starmap(put_and_look, [(queue, n) for n in range(4)])))

    def test_a_relative_path_outlasts_a_chdir(self) -> None:
        with new_queue() as queue:
            os.chdir("/")
            self.assertEqual(queue.put("x").inspect()["state"], "ready")
