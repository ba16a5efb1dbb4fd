package ticket

import "github.com/steadq-go/steadq/names"

// Buried returns the dead name that follows from.
func Buried(layout names.Layout, from names.Name, reason names.DeadReason, floor uint64) names.Name {
	to := Next(from, names.Dead)
	to.Reason, to.Bucket = reason, layout.TerminalBucket(floor)
	return to
}

// Failed returns the name that follows a failed attempt: ready, delayed if notBefore is above the
// floor, or dead if no attempt is left.
func Failed(layout names.Layout, from names.Name, notBefore, floor uint64) names.Name {
	if from.Attempt >= from.MaxAttempts {
		return Buried(layout, from, names.AttemptsExhausted, floor)
	}
	to := Next(from, names.Ready)
	if notBefore > floor {
		to.State, to.NotBefore = names.Delayed, notBefore
	}
	return to
}

// Released returns the ready name that follows a lease whose attempt does not count.
func Released(from names.Name) names.Name {
	to := Next(from, names.Ready)
	to.Attempt -= min(to.Attempt, 1)
	return to
}
