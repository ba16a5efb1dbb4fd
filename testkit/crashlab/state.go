package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// trialTime turns a wait that never ends into a finding.
const trialTime = time.Minute

// state is the disk after one power cut, with the ledger up to that cut.
type state struct {
	profile   profile
	image     *image
	device    loop
	survivors []write
	entries   []ledger.Entry
}

// verdict is what came of one state.
type verdict struct {
	findings []judge.Finding
	limits   []limit // what happened that only a journal can prevent
	jobs     int
	twoNames int
	refused  bool // recovery stopped with an error before e2fsck, and did no harm
}

func (v verdict) String() string {
	const shown = 5
	var text strings.Builder
	for _, f := range v.findings[:min(len(v.findings), shown)] {
		fmt.Fprintf(&text, "  %v\n", f)
	}
	if more := len(v.findings) - shown; more > 0 {
		fmt.Fprintf(&text, "  and %d more\n", more)
	}
	return text.String()
}

// check returns an error only if the lab itself cannot go on.
func (s state) check() (verdict, error) {
	switch s.profile.repair {
	case fsckFirst:
		return s.checkWithoutJournal(s.cut)
	case fsckLate:
		return s.checkEarlyRecovery()
	}
	if err := s.cut(); err != nil {
		return verdict{}, err
	}
	return s.mountAndJudge(1, judge.Options{})
}

// cut leaves the image as the power cut did.
func (s state) cut() error { return s.image.rebuild(s.survivors) }

func (s state) crash(reboots int) workload.Crash {
	return workload.Crash{Dir: queueDir, Entries: s.entries, Reboots: reboots}
}

func (s state) mountAndJudge(reboots int, options judge.Options) (v verdict, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), trialTime)
	defer cancel()
	err = s.device.mounted(s.profile, mountDir, func() error {
		found := s.crash(reboots).Judge(ctx, options)
		v = verdict{findings: found.Findings, jobs: found.Jobs, twoNames: found.TwoNames}
		if found.Stranded {
			v.limits = append(v.limits, stranded)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStillMounted) {
		return unusable(err), nil
	}
	return v, err
}

func unusable(cause error) verdict {
	return verdict{findings: []judge.Finding{{Kind: judge.Unusable, Detail: cause.Error()}}}
}

// save writes the image as the cut left it, and its ledger, for a look by hand.
func (s state) save(dir *os.Root, name string) error {
	if dir == nil {
		return nil
	}
	entries, err := json.MarshalIndent(s.entries, "", " ")
	if err != nil {
		return err
	}
	file, err := dir.Create(name + ".img")
	if err != nil {
		return err
	}
	return errors.Join(s.cut(), s.image.export(file), file.Close(), dir.WriteFile(name+".json", entries, 0o644))
}
