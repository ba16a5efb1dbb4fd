// Package rules lists the rules. Each is a package below this one, and none knows another.
package rules

import (
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
)

// New returns the rules of an open queue. Keys come first, so that no other rule sees a duplicate.
func New(d *queuedir.Dir) *rule.Set {
	parking := rule.NewParking(d)
	return rule.NewSet(parking,
		keys.New(d),
		groups.New(parking),
		limits.New(parking),
	)
}
