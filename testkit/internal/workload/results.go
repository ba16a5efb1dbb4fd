package workload

import (
	"context"
	"fmt"

	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// answer acks a lease with a result. It also leaves a log and progress, which must do no harm.
func (a *actor) answer(context.Context) {
	h, ok := a.take()
	if !ok {
		return
	}
	fmt.Fprintln(h.LogWriter(), a.name)
	a.check(h.SetProgress(1, a.name))
	e := a.entryOn(h, ledger.Ack)
	e.Result = ledger.TokenOf(h.Lease)
	e = a.begin(e)
	a.end(e, ledger.Answer(h.Lease))
	a.check(h.Close())
}
