package core

import (
	"cmp"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
	"github.com/steadq-go/steadq/core/internal/store"
)

// This file is all that the public types know of the rules: their options, on the way in and out.

// addRules checks the options of each rule, and writes them into a job's metadata.
func (o JobOptions) addRules(metadata Metadata) error {
	return cmp.Or(
		keys.Options{Key: o.Key, Unique: o.Unique, TTL: o.KeyTTL}.AddTo(metadata),
		groups.Options{Group: o.Group, After: o.After}.AddTo(metadata),
		limits.Options{Key: o.LimitKey, Limit: o.Limit}.AddTo(metadata),
	)
}

// describeRules reads them back, and says which rule holds the job.
func describeRules(job *Job, o *store.Object) {
	metadata := o.Extension.Metadata
	key, group, limit := keys.Of(metadata), groups.Of(metadata), limits.Of(metadata)
	job.Key, job.Unique, job.KeyTTL = key.Key, key.Unique, key.TTL
	job.Group, job.After = group.Group, group.After
	job.LimitKey, job.Limit = limit.Key, limit.Limit
	switch {
	case !catalog.Parked(o.Name):
	case groups.IsWaiting(o):
		job.BlockedBy = BlockedByGroup
	default:
		job.BlockedBy = BlockedByLimit
	}
}
