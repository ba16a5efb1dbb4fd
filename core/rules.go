package core

import (
	"cmp"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/rules/expiry"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
	"github.com/steadq-go/steadq/core/internal/rules/rates"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
)

// This file is all that the public types know of the rules: their options, on the way in and out.

// Rate is so many claims in any window of time: from 1 to 1,000,000, in 10 ms to 366 days.
type Rate struct {
	Count int
	Per   time.Duration
}

// KeyUntil says for how long a job holds its key. The zero value is until [JobOptions].KeyTTL after its ack.
type KeyUntil string

// KeyUntilLeased holds it only while the job waits for its first attempt.
const KeyUntilLeased KeyUntil = keys.UntilLeased

// addRules checks the options of each rule, and writes them into a job's metadata.
func (o JobOptions) addRules(metadata Metadata) error {
	return cmp.Or(
		keys.Options{Key: o.Key, Unique: o.Unique, TTL: o.KeyTTL, Until: string(o.KeyUntil)}.AddTo(metadata),
		groups.Options{Group: o.Group, After: o.After}.AddTo(metadata),
		limits.Options{Key: o.LimitKey, Limit: o.Limit}.AddTo(metadata),
		sequence.Options{Key: o.OrderKey}.AddTo(metadata),
		rates.Options{Key: o.RateKey, Rate: settings.Rate(o.Rate)}.AddTo(metadata),
		expiry.Options{Expire: o.Expire}.AddTo(metadata),
	)
}

// describeRules reads them back, and says which rule holds the job.
func describeRules(job *Job, o *store.Object) {
	metadata := o.Extension.Metadata
	key, group, limit := keys.Of(metadata), groups.Of(metadata), limits.Of(metadata)
	job.Key, job.Unique, job.KeyTTL = key.Key, key.Unique, key.TTL
	job.Group, job.After = group.Group, group.After
	job.LimitKey, job.Limit = limit.Key, limit.Limit
	rate := rates.Of(metadata)
	job.RateKey, job.Rate = rate.Key, Rate(rate.Rate)
	job.KeyUntil, job.OrderKey, job.Expire = KeyUntil(key.Until), sequence.Of(metadata).Key, expiry.Of(metadata).Expire
	switch {
	case rates.IsWaiting(o):
		job.BlockedBy = BlockedByRate
	case !catalog.Parked(o.Name):
	case groups.IsWaiting(o):
		job.BlockedBy = BlockedByGroup
	case sequence.IsWaiting(o):
		job.BlockedBy = BlockedByOrder
	default:
		job.BlockedBy = BlockedByLimit
	}
}
