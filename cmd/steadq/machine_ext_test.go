package main

import "testing"

func TestStraysAmongTheExtensionsChangeNothing(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --allow-unsupported-fs --shards 2; mkdir outside
		steadq put q --data 1 --key one --group parts; steadq put q --data 2 --after parts
		steadq work q --once --backoff 0 -- false || test $? = 1`)
	strays := u.commonStrays(`find ext -type d`)
	planted := u.create(strays)
	u.expect(0, `steadq put q --data again --key one; steadq workers q; steadq stats q`, "ready: 1 ")
	u.expect(0, `steadq work q --until-empty --quiet -- cat`, "12")
	u.do(`steadq-faulty year-ahead,hour-later recover q --budget-ms 60000; steadq fsck q --repair; rmdir outside`)
	u.unharmed("q", planted)
}
