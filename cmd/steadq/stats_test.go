package main

import "testing"

func TestStatsOfAnUnreadableQueueFailsAndHidesNoOther(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`mkdir all; steadq init all/a --volatile; steadq init all/b --volatile; rm -r all/a/delayed`)
	u.expect(3, `steadq stats all`, "all/a/delayed is missing", "== all/b ==")
	u.expect(3, `steadq stats all --prometheus`, "steadq_up{queue=\"all/a\"} 0\nsteadq_up{queue=\"all/b\"} 1\n",
		"gauge\nsteadq_ready_objects{queue=\"all/b\"} 0\n#")
}
