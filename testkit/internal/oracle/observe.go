package oracle

import (
	"fmt"
	"slices"
)

// Doubt says how far behind the model the disk may be.
type Doubt uint8

// The degrees of doubt.
const (
	Exact       Doubt = iota
	Interrupted       // the last operation may have stopped anywhere
	PowerCut          // whatever was not promised may be undone
)

func (j *Job) find(observed Status, doubt Doubt) (int, error) {
	from := [...]int{Exact: len(j.history) - 1, Interrupted: j.seen, PowerCut: 0}[doubt]
	for i, v := range slices.Backward(j.history[from:]) {
		if v.Status == observed {
			return from + i, nil
		}
	}
	return 0, fmt.Errorf("%s is %+v, but the model allows only %+v", j.Payload, observed, j.history[from:])
}

// Allows returns an error unless the job may have that status.
func (j *Job) Allows(observed Status, doubt Doubt) error {
	_, err := j.find(observed, doubt)
	return err
}

// Observe is Allows, and the model then goes on from what was observed.
func (j *Job) Observe(observed Status, doubt Doubt) error {
	at, err := j.find(observed, doubt)
	if err != nil {
		return err
	}
	j.history, j.seen = j.history[:at+1], at
	if doubt == PowerCut {
		j.Promise()()
	}
	return nil
}
