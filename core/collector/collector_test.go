package collector_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/collector"
)

func newQueue(t *testing.T, dir string, jobs int) *core.Queue {
	t.Helper()
	q, err := core.Init(dir, &core.InitOptions{Shards: 1, Volatile: true})
	for i := 0; err == nil && i < jobs; i++ {
		_, err = q.Enqueue(t.Context(), nil, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close() })
	return q
}

func TestEachQueueHasALabelOfItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	c := collector.New(newQueue(t, "a\xfe", 1), newQueue(t, "a\xff", 2), newQueue(t, "b\"\n", 3))
	want := "# HELP steadq_puts_total Jobs put.\n# TYPE steadq_puts_total counter\n"
	for i, label := range []string{`"a\xfe"`, `"a\xff"`, "b\"\n"} {
		want += fmt.Sprintf("steadq_puts_total{queue=%s} %d\n", strconv.Quote(label), i+1)
	}
	if err := testutil.CollectAndCompare(c, strings.NewReader(want), "steadq_puts_total"); err != nil {
		t.Error(err)
	}
	if problems, err := testutil.CollectAndLint(c); len(problems) > 0 || err != nil {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestAQueueThatCannotBeReadIsAnErrorNotZero(t *testing.T) {
	q := newQueue(t, filepath.Join(t.TempDir(), "q"), 1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector.New(q))
	q.Close()
	families, err := registry.Gather()
	if len(families) != 1 || !errors.Is(err, core.ErrClosed) {
		t.Fatalf("got %d metrics and error %v", len(families), err)
	}
	if up := families[0]; up.GetName() != "steadq_up" || up.GetMetric()[0].GetGauge().GetValue() != 0 {
		t.Errorf("got %v, want steadq_up 0", up)
	}
}

// A slowSource needs the clock of synctest.
type slowSource string

func (s slowSource) Dir() string { return string(s) }

func (slowSource) Stats(context.Context, *core.StatsOptions) (core.Stats, error) {
	<-time.After(time.Second)
	return core.Stats{}, nil
}

func TestAScrapeTakesAsLongAsItsSlowestQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		n := testutil.CollectAndCount(collector.New(slowSource("a"), slowSource("b")), "steadq_up")
		if took := time.Since(start); n != 2 || took != time.Second {
			t.Errorf("%d queues took %v", n, took)
		}
	})
}

const rules = "../../docs/alerts.yml"

func TestAlertRulesNameMetricsThatExist(t *testing.T) {
	text, err := os.ReadFile(rules)
	names := regexp.MustCompile(`steadq_\w+`).FindAllString(string(text), -1)
	if len(names) == 0 {
		t.Fatalf("no metric in %s: %v", rules, err)
	}
	c := collector.New(newQueue(t, t.TempDir(), 0))
	for _, name := range names {
		if testutil.CollectAndCount(c, name) == 0 {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestEveryAlertRuleFiresWhenItShould(t *testing.T) {
	const cases = "../../docs/alerts_test.yml"
	text, rulesErr := os.ReadFile(rules)
	tested, err := os.ReadFile(cases)
	if err := errors.Join(rulesErr, err); err != nil {
		t.Fatal(err)
	}
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(text), -1) {
		if !strings.Contains(string(tested), "- alertname: "+alert[1]+"\n") {
			t.Errorf("%s fires in no case of %s", alert[1], cases)
		}
	}
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	if output, err := exec.Command("promtool", "test", "rules", cases).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
