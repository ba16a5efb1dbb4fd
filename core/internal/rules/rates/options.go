package rates

import (
	"cmp"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/format"
)

const (
	keyField, countField, perField = "steadq.rate_key", "steadq.rate", "steadq.rate_per"

	maxCount       = 1_000_000
	minPer, maxPer = 10 * time.Millisecond, 366 * 24 * time.Hour
)

// Check refuses a rate that is out of bounds.
func Check(rate settings.Rate) error {
	if rate.Count < 1 || rate.Count > maxCount || rate.Per < minPer || rate.Per > maxPer {
		const bounds = "a rate is from 1 to %d jobs in 10 ms to 366 days, not %d in %v"
		return errs.New(errs.ErrInvalid, bounds, maxCount, rate.Count, rate.Per)
	}
	return nil
}

// Options are those of core.JobOptions, which documents them.
type Options struct {
	Key  string
	Rate settings.Rate
}

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	switch {
	case o == Options{}:
		return nil
	case o.Key == "":
		return errs.New(errs.ErrInvalid, "a job's rate needs a rate key; the rate of the whole queue is one of its settings")
	case o.Rate == settings.Rate{}:
		return errs.New(errs.ErrInvalid, "a rate key needs a rate")
	}
	rule.SetName(metadata, keyField, o.Key)
	metadata[countField], metadata[perField] = format.Int(int64(o.Rate.Count)), format.Int(int64(o.Rate.Per))
	return cmp.Or(rule.CheckName(o.Key), Check(o.Rate))
}

// Of reads them back. Nonsense that another program wrote counts as none.
func Of(metadata format.Metadata) Options {
	count, _ := metadata[countField].Int()
	per, _ := metadata[perField].Int()
	o := Options{rule.Name(metadata, keyField), settings.Rate{Count: int(count), Per: time.Duration(per)}}
	if o.Key == "" || Check(o.Rate) != nil {
		return Options{}
	}
	return o
}
