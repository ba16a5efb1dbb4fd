package oracle_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// doomed takes the failure that a test expects.
type doomed struct {
	rapid.TB
	message string
}

func (d *doomed) Errorf(format string, args ...any) { d.message += fmt.Sprintf(format, args...) }
func (d *doomed) Logf(string, ...any)               {}
func (d *doomed) Log(...any)                        {}
func (d *doomed) Failed() bool                      { return d.message != "" }
func (d *doomed) FailNow()                          { runtime.Goexit() }

func skipping(op hook.Op, prefix string) hook.Interceptor {
	return func(c *hook.Call) error {
		if c.Op == op && strings.HasPrefix(c.Path, prefix) {
			return nil
		}
		return c.Run()
	}
}

func TestPlantedFaultsAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		plant hook.Interceptor
		want  string
	}{
		"no barrier on ready":    {skipping(hook.Sync, "ready/"), "the model allows only"},
		"no barrier on receipts": {skipping(hook.Sync, "receipts"), "the model allows only"},
		"no barrier on control":  {skipping(hook.Sync, "control"), "the watermark is"},
		"no file barrier":        {skipping(hook.Sync, "tmp/"), "corrupt"},
		"lost events":            {skipping(hook.WatchDrain, ""), "the model"},
	} {
		t.Run(name, func(t *testing.T) {
			configure(t, 0)
			setFlag(t, "rapid.shrinktime", "0s")
			d := &doomed{TB: t}
			synctest.Test(t, func(*testing.T) {
				go rapid.Check(d, property(simfs.Weak, c.plant, &tally{}))
				synctest.Wait()
			})
			if !strings.Contains(d.message, c.want) {
				t.Fatalf("want a failure with %q, got %q", c.want, d.message)
			}
		})
	}
}
