package main

import (
	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "doctor",
		args:    "DIR",
		section: sectionOperate,
		summary: "Check that this machine and directory can keep a queue's promises",
		help: `DIR may be a queue, or the directory that one is to go in. Each check is a line,
and one that fails is followed by what to do. An unsupported filesystem exits 64
unless the queue allows it, and anything else that stops a queue from working
exits with its own code. Mere warnings exit 0.`,
		examples: `steadq doctor jobs
steadq doctor /var/spool --json | jq 'map_values(select(.ok | not))'`,
		setup: func(*pflag.FlagSet) action { return runDoctor },
	})
}

type diagnosisJSON struct {
	Value  string `json:"value"`
	OK     bool   `json:"ok"`
	Advice string `json:"advice,omitzero"`
}

// runDoctor leaves a failure to print to finish, so that it cannot hide the verdict.
func runDoctor(c *call, args []string) error {
	diagnoses, verdict := core.Doctor(args[0], &core.DoctorOptions{System: openOptions.System})
	if c.json && len(diagnoses) > 0 {
		byName := map[string]diagnosisJSON{}
		for _, d := range diagnoses {
			byName[d.Name] = diagnosisJSON{d.Value, d.OK, d.Advice}
		}
		_ = c.printJSON(byName)
		return verdict
	}
	for _, d := range diagnoses {
		if d.OK {
			_ = c.printf("ok    %s: %s", d.Name, display.Escape(d.Value))
		} else {
			_ = c.printf("WARN  %s: %s\n      %s", d.Name, display.Escape(d.Value), display.Escape(d.Advice))
		}
	}
	return verdict
}
