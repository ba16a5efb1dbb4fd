package persistent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/cmd/steadq/internal/tracecontext"
	"github.com/steadq-go/steadq/core"
)

const (
	maxInline  = 1 << 20 // of a payload
	maxSeconds = 1e9
)

type request struct {
	JobID        core.JobID        `json:"job_id"`
	Attempt      uint32            `json:"attempt"`
	MaxAttempts  uint32            `json:"max_attempts"`
	Queue        string            `json:"queue"`
	ContentType  string            `json:"content_type"`
	Meta         map[string]string `json:"meta"`
	TraceParent  string            `json:"traceparent,omitempty"`
	TraceState   string            `json:"tracestate,omitempty"`
	After        string            `json:"after,omitempty"`
	Schedule     string            `json:"schedule,omitempty"`
	ScheduledFor time.Time         `json:"scheduled_for,omitzero"`
	Payload      *string           `json:"payload,omitempty"`
	Base64       []byte            `json:"payload_base64,omitempty"`
	File         string            `json:"payload_file,omitempty"`
}

// encoded is a job as it is sent.
type encoded struct {
	line []byte
	file *os.File // the copy of a large payload, or nil
}

func (p *Pool) encode(ctx context.Context, a *attempt.Attempt) (e encoded, err error) {
	job := &a.Task.Job
	r := request{JobID: job.ID, Attempt: job.Attempt, MaxAttempts: job.MaxAttempts, Queue: a.QueueDir}
	r.ContentType, r.Meta = job.ContentType, make(map[string]string, len(job.Metadata))
	for key, value := range job.Metadata {
		r.Meta[key] = value.String()
	}
	r.TraceParent, r.TraceState = tracecontext.Parse(job.TraceContext)
	r.After, r.Schedule, r.ScheduledFor = job.After, job.Schedule, job.ScheduledFor
	if job.Size > maxInline {
		err = p.Command.Patiently(ctx, func() (err error) {
			e.file, err = relay.TempFile()
			return err
		})
		if err == nil {
			r.File, err = share(e.file, a.Task.Payload())
		}
	} else {
		err = r.inline(a.Task.Payload())
	}
	if err == nil {
		e.line, err = json.Marshal(r)
		e.line = append(e.line, '\n')
	}
	if err != nil {
		e.file.Close()
	}
	return e, err
}

func (r *request) inline(payload *io.SectionReader) error {
	data := make([]byte, payload.Size())
	if _, err := io.ReadFull(payload, data); err != nil {
		return fmt.Errorf("cannot read the payload: %w", err)
	}
	if utf8.Valid(data) {
		r.Payload = new(string(data))
	} else {
		r.Base64 = data
	}
	return nil
}

// share fills a file that has no name, and returns a path by which another process can open it.
func share(file *os.File, payload io.Reader) (string, error) {
	if _, err := io.Copy(file, payload); err != nil {
		return "", fmt.Errorf("cannot copy the payload for the handler; TMPDIR says where: %w", err)
	}
	self, err := os.Readlink("/proc/self")
	return fmt.Sprintf("/proc/%s/fd/%d", self, file.Fd()), err
}

// reply is an answer, or else, if OK is nil, progress.
type reply struct {
	OK         *bool           `json:"ok"`
	JobID      string          `json:"job_id"`
	Result     json.RawMessage `json:"result"`
	Base64     []byte          `json:"result_base64"`
	Error      string          `json:"error"`
	Permanent  bool            `json:"permanent"`
	RetryAfter *seconds        `json:"retry_after"`
	Snooze     snooze          `json:"snooze"`

	Progress *float64 `json:"progress"`
	Text     string   `json:"text"`
}

type seconds time.Duration

func (s *seconds) UnmarshalJSON(data []byte) error {
	var n float64
	if json.Unmarshal(data, &n) != nil || n < 0 || n > maxSeconds {
		return fmt.Errorf("want seconds as a number from 0 to %.0f, not %.40s", maxSeconds, data)
	}
	*s = seconds(n * float64(time.Second))
	return nil
}

// snooze is a number of seconds, or true for the worker's own.
type snooze struct {
	asked bool
	after *seconds
}

func (s *snooze) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.asked) == nil {
		return nil
	}
	s.asked = true
	return json.Unmarshal(data, &s.after)
}

func decode(line []byte, id core.JobID) (*reply, error) {
	r := new(reply)
	err := json.Unmarshal(line, r)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case line[0] != '{':
		return nil, errors.New("stdout is for JSON objects, and anything else belongs on stderr")
	case isMistyped:
		return nil, fmt.Errorf("%q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	case err != nil:
		return nil, err
	case r.OK == nil && r.Progress == nil:
		return nil, errors.New(`it has neither "ok" nor "progress"`)
	case r.JobID != "" && !strings.EqualFold(r.JobID, id.String()):
		return nil, errors.New("it is about another job")
	}
	return r, nil
}

// settle keeps the result, and returns the error that settles the job as the answer asks.
func (r *reply) settle(task *core.Task, usualSnooze time.Duration) error {
	if *r.OK {
		return r.keepResult(task)
	}
	err := errors.New(cmp.Or(r.Error, "the handler gave no reason"))
	switch {
	case r.Permanent:
		return core.Permanent(err)
	case r.Snooze.after != nil:
		return core.Snooze(time.Duration(*r.Snooze.after), err)
	case r.Snooze.asked:
		return core.Snooze(usualSnooze, err)
	case r.RetryAfter != nil:
		return core.RetryAt(time.Now().Add(time.Duration(*r.RetryAfter)), err)
	}
	return err
}

func (r *reply) keepResult(task *core.Task) error {
	var text string
	switch {
	case r.Base64 != nil:
		return task.SetResult(r.Base64)
	case r.Result == nil || string(r.Result) == "null":
		return nil
	case json.Unmarshal(r.Result, &text) == nil:
		return task.SetResult([]byte(text))
	}
	return task.SetResult(r.Result)
}
