package engine

import (
	"maps"
	"time"

	"github.com/steadq-go/steadq/format"
)

// Metadata keys that begin with ReservedPrefix are the queue's own. Each rule has more.
const (
	ReservedPrefix = "steadq."
	// TimeoutKey holds the ns that each attempt may take.
	TimeoutKey = ReservedPrefix + "timeout"
	// ResultKey marks a job whose producer has asked for a result.
	ResultKey = ReservedPrefix + "result"
	// RequeuedFromKey holds the id that a requeued job had before.
	RequeuedFromKey = ReservedPrefix + "requeued_from"
	// AbsoluteKey marks a job that was given a time, not a delay, while the watermark was ahead.
	AbsoluteKey = ReservedPrefix + "absolute"
)

// With returns a copy of metadata that has one more value.
func With(metadata format.Metadata, key string, value format.Value) format.Metadata {
	more := make(format.Metadata, len(metadata)+1)
	maps.Copy(more, metadata)
	more[key] = value
	return more
}

// Timeout returns how long each attempt at a job may take, or 0 if the job does not say.
func Timeout(metadata format.Metadata) time.Duration {
	nanos, _ := metadata[TimeoutKey].Int()
	return time.Duration(nanos)
}
