// Package advice adds what to type to the library's errors, which say only what is wrong.
package advice

import (
	"errors"
	"strings"
)

// next has the end of the message for each of the library's remedies.
var next = map[string]string{
	"repair":       "; run `steadq fsck --repair`",
	"init":         "; create one with `steadq init`",
	"init-there":   "; create a queue there with `steadq init`",
	"allow-fs":     ", or accept the risk with `steadq init --allow-unsupported-fs`",
	"share":        "; run as the queue's owner, or share queues with `steadq init --shared`",
	"resume":       "; `steadq resume` ends that",
	"undrain":      "; `steadq undrain` ends that",
	"config":       "; see `steadq config`",
	"inspect":      "; `steadq inspect` says more",
	"group":        "; `steadq group` shows what is left",
	"workers":      "; `steadq workers` lists them",
	"end-lease":    "; `steadq cancel` or `steadq release` it first",
	"release":      "; `steadq release` takes it back",
	"remove":       "; `steadq remove` deletes a job that waits",
	"requeue":      "; remove the record, and `steadq requeue` the files that you want",
	"block":        "; `steadq put --block` waits for room",
	"whole-handle": "; pass the whole JSON that `steadq lease` wrote",
}

type remediable interface {
	error
	Remedy() string
}

// Message returns err's message, with the next step after the part of it that calls for one.
func Message(err error) string {
	message := err.Error()
	cause, ok := errors.AsType[remediable](err)
	if !ok {
		return message
	}
	before, after, found := strings.Cut(message, cause.Error())
	if !found {
		return message
	}
	return before + cause.Error() + next[cause.Remedy()] + after
}
