package attempt

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/tracecontext"
	"github.com/steadq-go/steadq/core"
)

var variableName = strings.NewReplacer(".", "_", "-", "_")

// Environment returns the step that describes a job of one of the queues in STEADQ_ variables.
func Environment(queues []*core.Queue) (Step, error) {
	dirs := map[*core.Queue]string{}
	for _, q := range queues {
		dir, err := filepath.Abs(q.Dir())
		if err != nil {
			return nil, err
		}
		dirs[q] = dir
	}
	return func(ctx context.Context, a *Attempt) error {
		a.QueueDir = dirs[a.Task.Queue]
		a.Env = append(a.Env, "STEADQ_QUEUE="+a.QueueDir)
		a.Env = append(a.Env, jobVariables(&a.Task.Job)...)
		return a.Run(ctx)
	}, nil
}

func jobVariables(job *core.Job) []string {
	env := []string{
		"STEADQ_JOB_ID=" + job.ID.String(),
		"STEADQ_ATTEMPT=" + strconv.FormatUint(uint64(job.Attempt), 10),
		"STEADQ_MAX_ATTEMPTS=" + strconv.FormatUint(uint64(job.MaxAttempts), 10),
		"STEADQ_CONTENT_TYPE=" + job.ContentType,
	}
	if job.Schedule != "" && !strings.ContainsRune(job.Schedule, 0) {
		env = append(env, "STEADQ_SCHEDULE="+job.Schedule, "STEADQ_SCHEDULED_FOR="+job.ScheduledFor.Format(time.RFC3339Nano))
	}
	if job.After != "" && !strings.ContainsRune(job.After, 0) {
		env = append(env, "STEADQ_AFTER="+job.After)
	}
	// Of keys that come to the same name, the one that is spelt like it sorts last, and wins.
	variables := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(job.Metadata)) {
		if value := job.Metadata[key].String(); !strings.ContainsRune(value, 0) {
			variables[strings.ToUpper(variableName.Replace(key))] = value
		}
	}
	for name, value := range variables {
		env = append(env, "STEADQ_META_"+name+"="+value)
	}
	return append(env, tracecontext.Variables(job.TraceContext)...)
}

// combine adds a job's variables to the worker's. A job with a trace of its own inherits none of the worker's.
func combine(worker, job []string) []string {
	if slices.ContainsFunc(job, tracecontext.IsVariable) {
		worker = slices.DeleteFunc(slices.Clone(worker), tracecontext.IsVariable)
	}
	return slices.Concat(worker, job)
}

// jobNames are the variables that describe a job, besides those of its metadata.
var jobNames = []string{
	"QUEUE", "JOB_ID", "ATTEMPT", "MAX_ATTEMPTS", "CONTENT_TYPE", "AFTER", "SCHEDULE", "SCHEDULED_FOR",
}

// workerEnvironment leaves out the variables of a job that has started this worker.
func workerEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		name, ours := strings.CutPrefix(name, "STEADQ_")
		return ours && (strings.HasPrefix(name, "META_") || slices.Contains(jobNames, name))
	})
}
