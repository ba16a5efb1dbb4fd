package releases_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steadq-go/steadq/testkit/releases"
)

// A side is one release's command.
type side struct{ name, command string }

// scene is one queue, and what has been promised about it. A job's payload is its kind, its round, the
// side that put it and a number, as in "limited-3-old-1".
type scene struct {
	t                 *testing.T
	queue, transcript string

	mu       sync.Mutex
	promised []string // the payloads whose put succeeded
}

const atomicJobs = 20

func newScene(t *testing.T, creator side) *scene {
	dir := t.TempDir()
	s := &scene{t: t, queue: filepath.Join(dir, "q"), transcript: filepath.Join(dir, "transcript")}
	if err := os.WriteFile(s.transcript, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.run(creator, "init", "--shards", "2", "--allow-unsupported-fs")
	return s
}

func (s *scene) command(ctx context.Context, by side, verb string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, by.command, append([]string{verb, s.queue}, args...)...)
}

func (s *scene) run(by side, verb string, args ...string) string {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := s.command(ctx, by, verb, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Errorf("%s %s %q: %v\n%s%s", by.name, verb, args, err, out, &stderr)
	}
	return string(out)
}

func (s *scene) promise(payloads ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised = append(s.promised, payloads...)
}

func (s *scene) put(by side, payload string, flags ...string) {
	s.run(by, "put", append(flags, "--data", payload, "--max-attempts", "1000")...)
	s.promise(payload)
}

// putAtomic kills its producer if that takes longer than patience.
func (s *scene) putAtomic(by side, round int, patience time.Duration) {
	var payloads []string
	for n := range atomicJobs {
		payloads = append(payloads, fmt.Sprintf("atomic-%d-%s-%d", round, by.name, n))
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	cmd := s.command(ctx, by, "put", "--lines", "--atomic", "--max-attempts", "1000")
	cmd.Stdin = strings.NewReader(strings.Join(payloads, "\n"))
	out, err := cmd.CombinedOutput()
	if err == nil {
		s.promise(payloads...)
	} else if ctx.Err() == nil {
		s.t.Errorf("%s put --atomic: %v\n%s", by.name, err, out)
	}
}

// putRound has the sides put a few jobs of each kind, at the same time and with the same keys.
func (s *scene) putRound(round int, random *rand.Rand, sides ...side) {
	name := fmt.Sprint("round-", round)
	payload := func(kind string, by side, n int) string { return fmt.Sprintf("%s-%d-%s-%d", kind, round, by.name, n) }
	together(sides, func(by side) {
		s.put(by, payload("plain", by, 0))
		s.put(by, fmt.Sprint("keyed-", round), "--key", name, "--key-ttl", "1h")
		s.put(by, payload("member", by, 0), "--group", name, "--delay", "200ms") // so that followers must wait
	})
	share := random.Float64()
	together(sides, func(by side) {
		s.put(by, payload("follower", by, 0), "--after", name)
		for n := range 2 {
			s.put(by, payload("limited", by, n), "--limit-key", "one")
		}
		begun := time.Now()
		s.putAtomic(by, 2*round, time.Hour)
		s.putAtomic(by, 2*round+1, time.Duration(share*float64(time.Since(begun))))
	})
}

func together(sides []side, do func(side)) {
	var all sync.WaitGroup
	for _, by := range sides {
		all.Go(func() { do(by) })
	}
	all.Wait()
}

// workFlags make a worker note in the transcript when each attempt begins and ends.
func (s *scene) workFlags(by side) []string {
	const script = `echo "begin $STEADQ_JOB_ID $STEADQ_ATTEMPT $1" >>"$0"
		case $2 in limited*|member*) sleep 0.03; esac
		echo "end $STEADQ_JOB_ID $STEADQ_ATTEMPT $1" >>"$0"`
	return []string{
		"--quiet", "--arg", "--concurrency", "3", "--lease-seconds", "2", "--backoff", "0",
		"--", "sh", "-c", script, s.transcript, by.name,
	}
}

// workAndKill starts one worker after another until ctx ends, and kills each once it has begun a few jobs.
func (s *scene) workAndKill(ctx context.Context, by side, random *rand.Rand) (kills int) {
	for ; ctx.Err() == nil; kills++ {
		fatal := s.linesBy(by) + 1 + random.IntN(40)
		worker := s.command(s.t.Context(), by, "work", s.workFlags(by)...)
		if err := worker.Start(); err != nil {
			s.t.Error(err)
			return kills
		}
		for ctx.Err() == nil && s.linesBy(by) < fatal {
			time.Sleep(2 * time.Millisecond)
		}
		_ = worker.Process.Kill()
		_ = worker.Wait()
		if worker.ProcessState.Exited() {
			s.t.Errorf("the %s worker ended by itself: %v", by.name, worker.ProcessState)
		}
	}
	return kills
}

// drain works until every job is acked, and then has each side check the queue.
func (s *scene) drain(workers []side, checkers ...side) {
	ctx, stop := context.WithCancel(s.t.Context())
	var working sync.WaitGroup
	for _, by := range workers {
		working.Go(func() { _ = s.command(ctx, by, "work", s.workFlags(by)...).Run() })
	}
	s.run(workers[0], "wait")
	stop()
	working.Wait()
	for _, by := range checkers {
		s.run(by, "recover") // finishes the put of a producer that was killed after its commit
	}
	s.run(workers[0], "work", append([]string{"--until-empty"}, s.workFlags(workers[0])...)...)
	for _, by := range checkers {
		s.run(by, "fsck", "--deep")
		s.judge(by)
	}
}

func TestTheFirstReleaseSharesAQueueWithThisOne(t *testing.T) {
	old := side{"old", releases.Command(t, releases.First)}
	current := side{"current", releases.Current(t)}
	both := []side{old, current}

	for i, producer := range both {
		worker := both[1-i]
		t.Run(producer.name+" puts and "+worker.name+" works", func(t *testing.T) {
			s := newScene(t, producer)
			s.putRound(0, rand.New(rand.NewPCG(1, 0)), producer)
			s.drain([]side{worker}, both...)
		})
	}

	t.Run("both put, work and are killed", func(t *testing.T) {
		s := newScene(t, old)
		ctx, stop := context.WithCancel(t.Context())
		var working sync.WaitGroup
		for i, by := range both {
			working.Go(func() {
				kills := s.workAndKill(ctx, by, rand.New(rand.NewPCG(2, uint64(i))))
				t.Logf("%d %s workers killed", kills, by.name)
			})
		}
		random := rand.New(rand.NewPCG(3, 0))
		const rounds, mostRounds = 8, 100
		for round := 0; round < rounds || min(s.linesBy(old), s.linesBy(current)) == 0; round++ {
			if round == mostRounds || t.Failed() {
				t.Errorf("giving up after %d rounds, with %d lines from the old worker and %d from the current one",
					round, s.linesBy(old), s.linesBy(current))
				break
			}
			s.putRound(round, random, both...)
		}
		stop()
		working.Wait()
		s.drain(both, both...)
	})
}
