package main

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

// A selector holds the flags by which list, remove, purge and requeue choose jobs. A job has to
// meet all that are given.
type selector struct {
	filter    core.Filter
	olderThan time.Duration
	begun     time.Time // ages count from here, so that every pass over the queue agrees

	defaultStates []core.State
	flags         *pflag.FlagSet
}

// newSelector declares the selectors among a command's flags.
func newSelector(commandFlags *pflag.FlagSet, defaultStates ...core.State) *selector {
	s := &selector{defaultStates: defaultStates, begun: time.Now(), flags: newFlagSet()}
	var stateNames []string
	for _, state := range defaultStates {
		stateNames = append(stateNames, state.String())
	}
	s.flags.Func("state", "only jobs in this `STATE`; may be repeated (default "+strings.Join(stateNames, ",")+")",
		s.addStates)
	completeWith(s.flags, "state", "ready", "leased", "delayed", "dead", "quarantine", "acked", "receipt")
	s.flags.StringVar(&s.filter.Contains, "filter", "", "only jobs with `TEXT` in the payload's first 4 KiB")
	metaVar(s.flags, &s.filter.Metadata, "only jobs with this metadata, `KEY=VALUE`; may be repeated")
	durationVar(s.flags, &s.olderThan, "older-than", 0, "only jobs that were put longer ago than this")
	commandFlags.AddFlagSet(s.flags)
	return s
}

func (s *selector) addStates(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		var state core.State
		if err := state.UnmarshalText([]byte(strings.TrimSpace(name))); err != nil {
			return err
		}
		if !slices.Contains(s.filter.States, state) {
			s.filter.States = append(s.filter.States, state)
		}
	}
	return nil
}

// given reports whether the command line has any selector.
func (s *selector) given() bool {
	given := false
	s.flags.VisitAll(func(f *pflag.Flag) { given = given || f.Changed })
	return given
}

// checkForChange refuses what must not choose the jobs of a command that changes them.
func (s *selector) checkForChange() error {
	if s.flags.Changed("filter") && s.filter.Contains == "" {
		return usageErrorf("--filter is empty, which would select every job") // as from an unset variable
	}
	if slices.Contains(s.filter.States, core.Leased) {
		return invalidf("leased jobs cannot be selected; `steadq release` them first")
	}
	return nil
}

func (s *selector) states() []core.State {
	if len(s.filter.States) == 0 {
		return s.defaultStates
	}
	return s.filter.States
}

// byStateAlone reports whether the names of the jobs are enough to select them.
func (s *selector) byStateAlone() bool {
	return s.filter.Contains == "" && len(s.filter.Metadata) == 0 && s.olderThan == 0
}

// jobs lists the selected jobs that are in one of these states.
func (s *selector) jobs(q *core.Queue, states ...core.State) jobList {
	filter := s.filter
	filter.States = states
	before := s.begun.Add(-s.olderThan)
	return only(q.Jobs(context.Background(), &filter), func(job core.Job) bool {
		return s.olderThan == 0 || putTime(job).Before(before)
	})
}

// count stops at limit.
func (s *selector) count(q *core.Queue, limit uint64) (uint64, error) {
	var n uint64
	if s.byStateAlone() {
		counts, err := q.Counts(context.Background())
		for _, state := range s.states() {
			n += uint64(counts[state].Jobs)
		}
		return min(n, limit), err
	}
	for _, err := range s.jobs(q, s.states()...) {
		if err != nil || n == limit {
			return n, err
		}
		n++
	}
	return n, nil
}

// A jobList is what core.Queue.Jobs returns.
type jobList = iter.Seq2[core.Job, error]

// only drops the jobs that are not wanted, and passes errors on.
func only(jobs jobList, wanted func(core.Job) bool) jobList {
	return func(yield func(core.Job, error) bool) {
		for job, err := range jobs {
			if (err != nil || wanted(job)) && !yield(job, err) {
				return
			}
		}
	}
}

// putTime falls back on the id for a job that has lost its header.
func putTime(job core.Job) time.Time {
	if _, micro, ordered := job.ID.Order(); job.Created.IsZero() && ordered {
		return time.UnixMicro(int64(micro))
	}
	return job.Created
}
