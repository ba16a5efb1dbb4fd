package releases_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// acked is a job's receipt, and the transcript's lines for the attempt that was acked. Only that attempt is known
// to have held its lease from start to end.
type acked struct {
	ID      string `json:"job_id"`
	Attempt int    `json:"attempt"`
	Payload string `json:"preview"`

	kind, round       string
	first, begin, end int // first is where its first attempt began
}

func (s *scene) readTranscript() string {
	transcript, err := os.ReadFile(s.transcript)
	if err != nil {
		s.t.Error(err)
	}
	return string(transcript)
}

func (s *scene) linesBy(by side) int { return strings.Count(s.readTranscript(), " "+by.name+"\n") }

// receipts returns the acked jobs as one side lists them, in the order in which they began.
func (s *scene) receipts(by side) []acked {
	transcript := s.readTranscript()
	var jobs []acked
	for line := range strings.Lines(s.run(by, "list", "--state", "receipt", "--json")) {
		var job acked
		if err := json.Unmarshal([]byte(line), &job); err != nil {
			s.t.Fatalf("%q: %v", line, err)
		}
		words := strings.Split(job.Payload, "-")
		job.kind, job.round = words[0], words[1]
		job.first = strings.Index(transcript, "begin "+job.ID)
		job.begin = strings.LastIndex(transcript, fmt.Sprintf("begin %s %d ", job.ID, job.Attempt))
		job.end = strings.LastIndex(transcript, fmt.Sprintf("end %s %d ", job.ID, job.Attempt))
		if job.begin < 0 || job.end < job.begin {
			s.t.Errorf("%s was acked at attempt %d, which did not run to its end", job.Payload, job.Attempt)
		}
		jobs = append(jobs, job)
	}
	slices.SortFunc(jobs, func(a, b acked) int { return a.begin - b.begin })
	return jobs
}

// judge checks a drained queue against every promise.
func (s *scene) judge(by side) {
	if left := s.run(by, "list", "--count"); left != "0\n" {
		s.t.Errorf("%s finds jobs that are not acked:\n%s", by.name, s.run(by, "list"))
	}
	jobs := s.receipts(by)
	copies, batches := map[string]int{}, map[string]int{}
	groupEnd := map[string]int{}
	var lastLimited acked
	for _, job := range jobs {
		copies[job.Payload]++
		switch job.kind {
		case "atomic":
			batches[job.Payload[:strings.LastIndex(job.Payload, "-")]]++
		case "member":
			groupEnd[job.round] = max(groupEnd[job.round], job.end)
		case "limited":
			if job.begin < lastLimited.end {
				s.t.Errorf("%s ran beside %s, under a limit of 1", job.Payload, lastLimited.Payload)
			}
			lastLimited = job
		}
	}
	for _, payload := range s.promised {
		if copies[payload] == 0 {
			s.t.Errorf("%s was put, and %s finds no receipt", payload, by.name)
		}
	}
	for _, job := range jobs {
		if copies[job.Payload] > 1 {
			s.t.Errorf("%s became %d jobs", job.Payload, copies[job.Payload])
		}
		if job.kind == "follower" && job.first < groupEnd[job.round] {
			s.t.Errorf("%s began before its group was complete", job.Payload)
		}
	}
	for batch, size := range batches {
		if size != atomicJobs {
			s.t.Errorf("%s has %d of its %d jobs", batch, size, atomicJobs)
		}
	}
	s.t.Logf("%s finds %d receipts, %d atomic batches among them", by.name, len(jobs), len(batches))
}
