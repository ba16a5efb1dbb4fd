package main

import "testing"

func TestListIntoHeadIsNoError(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --volatile --allow-unsupported-fs; seq 3000 | steadq put q --lines`)
	// Either list is larger than a pipe holds.
	for _, line := range []string{"list q", "list q --json"} {
		u.expect(0,
			`(set +e; steadq `+line+` 2>remarks; echo "exit $?" >code) | head -2; cat code remarks; test ! -s remarks`,
			"ready", "exit 0")
	}
}
