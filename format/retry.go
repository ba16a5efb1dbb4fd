package format

import "github.com/steadq-go/steadq/names"

const jitterDraws = 64

// RetryDelay returns how many milliseconds a job waits after the given attempt has failed:
// baseMillis, doubled for each attempt after the first, up to capMillis. With jitter it is spread
// evenly over the upper half of that, by a hash, so every implementation gets the same delay.
// Attempt 0 counts as 1.
func RetryDelay(
	queue names.QueueID, job names.JobID, attempt uint32, baseMillis, capMillis uint64, jitter bool,
) uint64 {
	attempt = max(attempt, 1)
	top := capMillis
	if doublings := attempt - 1; baseMillis <= capMillis>>doublings {
		top = baseMillis << doublings
	}
	if !jitter {
		return top
	}
	low := top - top/2
	span := top - low + 1
	// Draws below 2^64 mod span are passed over, as they would favour short delays.
	threshold := -span % span
	for counter := range uint32(jitterDraws) {
		var draw [8]byte
		be.PutUint32(draw[:], attempt)
		be.PutUint32(draw[4:], counter)
		digest := sum("jitter", queue[:], job[:], draw[:])
		if x := be.Uint64(digest[:]); x >= threshold {
			return low + x%span
		}
	}
	return low + span/2
}
