// Package rules lists the rules. Each is a package below this one, and none knows another.
package rules

import (
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules/expiry"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
	"github.com/steadq-go/steadq/core/internal/rules/rates"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
)

// New returns the rules of an open queue. Keys come first, so that no other rule sees a duplicate.
// Rates come last, so that they count only claims that nothing else holds back.
func New(d *queuedir.Dir) *rule.Set {
	parking := rule.NewParking(d)
	return rule.NewSet(parking,
		keys.New(d),
		groups.New(parking),
		expiry.New(d),
		sequence.New(parking),
		limits.New(parking),
		rates.NewPerKey(d),
		rates.NewPerQueue(d),
	)
}
