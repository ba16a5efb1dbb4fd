package faults

// redundancy explains why no crash state of the model shows that a barrier is missing.
type redundancy struct{ barrier, why string }

var redundant = []redundancy{
	{`: sync control #`, "a handle cannot know that the watermark it finds is durable, though here it is; inherit-watermark is where it is not"},
	{`^put-advancing-watermark: sync tmp/BOOT/SHARD #1`, "the put that follows the watermark syncs the same directory"},
}
