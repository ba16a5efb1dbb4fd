package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func collect(records iter.Seq2[Record, error]) (got []string, err error) {
	for record, err := range records {
		if err != nil {
			return got, fmt.Errorf("%d: %w", record.Number, err)
		}
		got = append(got, fmt.Sprintf("%d:%s", record.Number, record.Data))
	}
	return got, nil
}

func TestSplitting(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	for _, test := range []struct {
		split func(io.Reader) iter.Seq2[Record, error]
		input string
		want  []string
	}{
		{Lines, "", nil},
		{Lines, "a\nb", []string{"1:a", "2:b"}},
		{Lines, BOM + "a\r\n\r\n\nb\r\n", []string{"1:a", "4:b"}},
		{Lines, " a\t\n \n\xff\n", []string{"1: a\t", "2: ", "3:\xff"}},
		{Lines, long + "\nb\n", []string{"1:" + long, "2:b"}},
		{NulTerminated, BOM + "a\r\n\x00\x00b\r", []string{"1:" + BOM + "a\r\n", "3:b\r"}},
	} {
		got, err := collect(test.split(iotest.HalfReader(strings.NewReader(test.input))))
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%.40q: got %.40q, %v; want %.40q", test.input, got, err, test.want)
		}
	}
}

func TestHalfALineBeforeAReadErrorIsNoRecord(t *testing.T) {
	broken := errors.New("broken")
	got, err := collect(Lines(io.MultiReader(strings.NewReader("a\nhal"), iotest.ErrReader(broken))))
	if !slices.Equal(got, []string{"1:a"}) || !errors.Is(err, broken) || errors.Is(err, ErrMalformed) {
		t.Errorf("got %q, %v", got, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestSizeLimit(t *testing.T) {
	sizes, refusals := []int{}, 0
	input := io.MultiReader(io.LimitReader(endless{}, MaxSize), strings.NewReader("\n"), endless{})
	for record, err := range Lines(input) {
		if sizes = append(sizes, len(record.Data)); errors.Is(err, ErrMalformed) {
			refusals++
		}
	}
	if !slices.Equal(sizes, []int{MaxSize, 0}) || refusals != 1 {
		t.Errorf("sizes %v with %d refusals; want one line at the limit and one refusal", sizes, refusals)
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte(BOM + "a\r\n\nb"))
	f.Fuzz(func(t *testing.T, input []byte) {
		lines := bytes.Split(input, []byte("\n"))
		for record, err := range Lines(bytes.NewReader(input)) {
			line := lines[record.Number-1]
			if err == nil && (len(record.Data) == 0 || !bytes.Contains(line, record.Data) ||
				len(line)-len(record.Data) > len(BOM+"\r")) {
				t.Errorf("line %q became %q", line, record.Data)
			}
		}
	})
}

func TestReadAheadBatchesAFastSourceWithinItsLimits(t *testing.T) {
	for _, limit := range []struct{ count, bytes, want int }{{4, 1000, 4}, {1000, 25, 3}} {
		synctest.Test(t, func(t *testing.T) {
			var got []int
			largest := 0
			want := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
			for batch := range ReadAhead(slices.Values(want), func(int) int { return 10 }, limit.count, limit.bytes) {
				got, largest = append(got, batch...), max(largest, len(batch))
				synctest.Wait()
			}
			if !slices.Equal(got, want) || largest != limit.want {
				t.Errorf("got %v in batches of up to %d, want %d", got, largest, limit.want)
			}
		})
	}
}

// The source gives its next item only once the last was taken, so waiting for more would deadlock.
func TestReadAheadDoesNotWaitForASlowSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taken := make(chan struct{})
		source := func(yield func(int) bool) {
			for i := 0; yield(i); i++ {
				<-taken
			}
		}
		for batch := range ReadAhead(source, func(int) int { return 1 }, 100, 100) {
			if len(batch) != 1 {
				t.Fatalf("got %v, want one item", batch)
			}
			if batch[0] == 3 {
				break
			}
			taken <- struct{}{}
		}
		close(taken)
	})
}
