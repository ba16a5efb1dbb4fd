package core_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestABlockedPutEndsWithItsContextOrItsQueue(t *testing.T) {
	q, err := core.Init(t.TempDir(), &core.InitOptions{Volatile: true, Shards: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer q.Close()
	err = q.Configure(t.Context(), func(c *core.Config) { c.MaxJobs = 1 })
	if _, putErr := q.Enqueue(t.Context(), nil, nil); errors.Join(err, putErr) != nil {
		t.Fatal(err, putErr)
	}
	if _, err := q.Enqueue(t.Context(), nil, nil); !errors.Is(err, core.ErrFull) || errors.Is(err, core.ErrNoSpace) {
		t.Errorf("a put into a full queue gave %v", err)
	}

	block := &core.JobOptions{Block: true}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = q.Enqueue(ctx, nil, block)
	if !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "is full") {
		t.Errorf("a blocked put gave %v at its deadline", err)
	}

	time.AfterFunc(50*time.Millisecond, func() { _ = q.Close() })
	if _, err := q.Enqueue(t.Context(), nil, block); !errors.Is(err, core.ErrClosed) {
		t.Errorf("a blocked put gave %v when its queue was closed", err)
	}
}
