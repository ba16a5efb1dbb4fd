package main

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func TestTheOverviewPutsFirstTheQueuesThatNeedAPerson(t *testing.T) {
	t.Chdir(t.TempDir())
	queues := map[string]site{}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		queues[name] = serveQueue(t, must(core.Init(name, &core.InitOptions{Shards: 1, Volatile: true})))
	}
	queues["b"].put("", nil)
	queues["c"].dead("", "no", nil)
	s := site{T: t, dashboard: &dashboard{token: testToken}}
	if err := s.queues.open(t.Context(), []string{"."}); err != nil {
		t.Fatal(err)
	}
	defer s.queues.close()
	if err := os.Remove("e/FORMAT"); err != nil {
		t.Fatal(err)
	}
	s.queues.all()[4].expire()
	var got []string
	for _, bold := range regexp.MustCompile(`<b>(.*?)</b>`).FindAllStringSubmatch(s.page(""), -1) {
		got = append(got, bold[1])
	}
	if want := "[3 queues need a person. e Unreadable c Failing b No worker a Idle d Idle]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
	s.shows("queue=3", "Failing.", "1 died", "mend the cause")
}
