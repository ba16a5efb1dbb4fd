package ledger

import (
	"bytes"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

// ResultFor returns a result that no other lease gives. It takes one disk block, or several.
func ResultFor(token names.Token) []byte { return bytes.Repeat(token[:], 1+int(token[15]%2)*600) }

// TokenOf returns a lease's token.
func TokenOf(lease *core.Lease) names.Token {
	name, _ := names.ParseFile(names.SplitPath(lease.Job().Path).File)
	return name.Token
}

// Answer acks a lease with [ResultFor] its token.
func Answer(lease *core.Lease) error {
	if err := lease.SetResult(ResultFor(TokenOf(lease))); err != nil {
		return err
	}
	return lease.Ack()
}

// PromiseResult records that the lease will be acked only by [Answer].
func (h *Held) PromiseResult() {
	g := h.latestGrant()
	h.ledger.Append(Entry{Op: Ack, Outcome: NotCommitted, Job: g.Job, ID: g.ID, Result: TokenOf(h.Lease)})
}
