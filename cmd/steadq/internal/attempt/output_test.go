package attempt

import (
	"bytes"
	"fmt"
	"io"
	"testing"
)

func TestTailKeepsTheEnd(t *testing.T) {
	var whole bytes.Buffer
	var tail Tail
	for _, width := range []int{1, tailSize - 1, 7, 3 * tailSize, tailSize / 2} {
		fmt.Fprintf(io.MultiWriter(&whole, &tail), "%*d", width, width)
		if want := whole.Bytes()[max(0, whole.Len()-tailSize):]; !bytes.Equal(tail, want) {
			t.Errorf("after %d bytes it has %d, which are not the last", whole.Len(), len(tail))
		}
	}
}
