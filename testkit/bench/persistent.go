package main

import (
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core"
)

// pythonHandler is that of docs/work.md, with no result, since the Go handler beside it keeps none.
const pythonHandler = `import json, sys

for line in sys.stdin:
    job = json.loads(line)
    try:
        job["payload"].upper()
        answer = {"ok": True}
    except Exception as error:
        answer = {"ok": False, "error": repr(error)}
    print(json.dumps(answer), flush=True)
`

func persistentRow() row {
	const concurrency = 4
	return row{"work --persistent, concurrency 4", "jobs/s", func() []contender {
		jobs := scaled(15_000) // enough that starting the interpreters counts for little
		// What is on the PATH may be a slow wrapper.
		python := strings.TrimSpace(run("python3", "-c", "import sys; print(sys.executable)"))
		return []contender{{"Python", func() float64 {
			took, _ := timed(nil, beside("steadq"), "work", backlog(jobs, nil), "--persistent", "--quiet", "--fail-on-dead",
				"--concurrency", strconv.Itoa(concurrency), "--max-jobs", strconv.Itoa(jobs), "--", python, "-c", pythonHandler)
			return float64(jobs) / took
		}}, {"Work", func() float64 {
			q := must(core.Open(backlog(jobs, nil), nil))
			defer q.Close()
			return float64(jobs) / seconds(func() { byWork(q, concurrency, jobs) })
		}}}
	}, []target{{against: "Work", min: 0.7}}}
}
