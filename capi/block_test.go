package main

import "testing"

func TestAPutWaitsForRoomUntilItsQueueIsClosed(t *testing.T) {
	t.Parallel()
	dir := compile(t, "testdata/block.c", "steadq")
	run(t, dir, built+"/steadq", "init", "q", "--allow-unsupported-fs", "--shards", "1")
	run(t, dir, built+"/steadq", "config", "q", "max-jobs", "1")
	run(t, dir, "./program")
}
