package faults

import (
	"bytes"
	"errors"
	"io"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// answerWith acks one of the leases with a result, which the judge then demands wherever it finds the receipt.
func answerWith(lease int, want error) func(*world) {
	return func(w *world) {
		w.leases[lease].PromiseResult()
		w.settle(w.leases[lease], ledger.Ack, want, ledger.Answer)
	}
}

var answer = answerWith(0, nil)

// killedAnswering hands the lease to the process that comes after the one that is killed.
func killedAnswering(prefix string) func(*world) {
	return func(w *world) {
		handle := value(w.leases[0].Lease.Handle())
		killedAt(prefix, answer)(w)
		w.leases = []*ledger.Held{{Lease: value(w.q.Attach(handle))}}
	}
}

// answerAgain needs no entry in the ledger, which has the first try as unknown.
func answerAgain(w *world) { w.tell("ack", func() error { return ledger.Answer(w.leases[0].Lease) }) }

// readResult tells of a result that has been read, which no crash may take back.
func readResult(w *world) {
	lease := w.leases[0].Lease
	w.ids["job"] = lease.Job().ID
	w.tell("result", func() error {
		result, err := w.q.OpenResult(ctx, lease.Job().ID)
		if err != nil {
			return err
		}
		defer result.Close()
		got, err := io.ReadAll(result)
		if err == nil && !bytes.Equal(got, ledger.ResultFor(ledger.TokenOf(lease))) {
			failf("read the result %.40x", got)
		}
		return err
	})
}

// unsyncedAnswer leaves a receipt that is not durable. A reader syncs only that, so the lease's name may come back
// beside it, for the merge to drop.
func unsyncedAnswer(w *world) {
	steps(warm, lease, killedAnswering("receipts/"))(w)
	w.lostPages = true
}

func resultStays(w *world) {
	if w.told["result"] != ledger.Committed {
		return
	}
	w.open()
	result, err := w.q.OpenResult(ctx, w.ids["job"])
	if err != nil {
		failf("a result was read, and now: %v", err)
	}
	must(result.Close())
}

// memberStays demands that an acked member of the group "answers" is listed.
func memberStays(w *world) {
	w.open()
	job, err := w.q.Inspect(ctx, w.ids["job"])
	if errors.Is(err, core.ErrNotFound) || job.State != core.Receipt {
		return
	}
	if members := value(w.q.Members(ctx, "answers")); len(members) != 1 {
		failf("the group of an acked member lists %v", members)
	}
}

func leaseMember(w *world) {
	w.ids["job"] = w.put(&core.JobOptions{Group: "answers"})
	w.claim()
}

func warmResults(w *world) {
	steps(lease, answer)(w)
	w.leases = nil
}

var results = []scenario{
	{name: "result", prepare: steps(warm, warmResults, lease), act: answer},
	{name: "result-first", prepare: steps(lease, attach), act: answer},
	{name: "result-member", prepare: leaseMember, act: answer, verify: memberStays},
	{name: "result-after-failed-barrier", prepare: steps(lease, failing("ext/output/results/", answer)), act: answer},
	{name: "result-after-kill", prepare: steps(lease, killedAnswering("ext/output/results/")), act: answerAgain},
	{name: "result-stale", prepare: steps(overtake, answerWith(1, nil)), act: answerWith(0, core.ErrLeaseLost)},
	{name: "result-read-unsynced", housekeeping: true, prepare: unsyncedAnswer, act: readResult, verify: resultStays},
	{name: "result-expire", housekeeping: true, prepare: steps(lease, answer, outliveReceipts),
		act: leaves(0, recoverAll)},
	{name: "result-swept", housekeeping: true, act: recoverAll, prepare: steps(
		warmResults, lease, killedAnswering("ext/output/results/"), wait(2*leaseTime))},
}
