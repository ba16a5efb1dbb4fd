package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/steadq-go/steadq/core"
)

var sameValue = cmp.Comparer(func(a, b core.Value) bool { return a == b })

func TestValuesInHeaders(t *testing.T) {
	for header, value := range map[string]core.Value{
		"plain text": core.Text("plain text"), "007": core.Text("007"), "1.5": core.Text("1.5"), "null": core.Text("null"),
		`""`: core.Text(""), `"5"`: core.Text("5"), `"true"`: core.Text("true"), `"0xff"`: core.Text("0xff"),
		`" a\u000a"`: core.Text(" a\n"), `"\u00e9\ud83d\ude00"`: core.Text("é😀"), `"Nats\u002dX"`: core.Text("Nats-X"),
		"-5": core.Int(-5), "18446744073709551615": core.Uint(math.MaxUint64), "true": core.Bool(true),
		"0x00ff": core.Bytes([]byte{0, 255}), "0x": core.Bytes(nil),
	} {
		equal(t, "encoded", encode(value), header)
		equal(t, "decoded", decode(header), value)
	}
	pieces := []string{`"`, `\`, " ", "\t", "\r\n", "\x00", "0", "x", "f", "-", "1", "true", "u", "é", "\ufffd", "Nats-"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text string
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		header := encode(core.Text(text))
		if decode(header) != core.Text(text) || !isPrintable(header) || strings.TrimSpace(header) != header {
			t.Fatalf("%q is sent as %q, and arrives as %q", text, header, decode(header))
		}
	}
}

func TestHeadersOfAnotherProgram(t *testing.T) {
	options, dropped := optionsOf(nats.Header{
		"content-type": {"text/csv"}, "STEADQ-META-N": {"5"}, "X-Count": {"5", "6"}, "X-Raw": {"\xff"},
		"N": {"loses to ours"}, "X$": {""}, "Long": {strings.Repeat("x", 4097)}, "Steadq.Key": {"k"}, "Nats.Ack": {"a"},
		"Steadq-Priority": {"40000"}, "Steadq-Timeout": {"-1s"}, "Steadq-Producer-Id": {"\x00"},
	})
	want := core.JobOptions{ContentType: "text/csv", Metadata: core.Metadata{
		"n": core.Int(5), "x-count": core.Text("5, 6"), "x-raw": core.Bytes([]byte{255}), droppedKey: core.Int(8),
	}}
	if diff := cmp.Diff(want, options, sameValue); diff != "" {
		t.Error(diff, dropped)
	}
}

// However many headers a message has, and however long, the queue must take its job and be able to requeue it.
func TestTheLargestJobFits(t *testing.T) {
	q := newQueue(t)
	for _, size := range []int{0, 140, maxValue} {
		name := strings.Repeat("n", maxName)
		header := nats.Header{
			contentTypeHeader: {name}, producerHeader: {name}, "Nats-Msg-Id": {name}, resultHeader: {"true"},
			timeoutHeader: {"1h"}, parentHeader: {strings.Repeat("p", maxTrace)},
		}
		for i := range 1000 {
			header.Set(fmt.Sprintf("%064d", i), strings.Repeat("x", size))
		}
		options, _ := optionsOf(header)
		options.Key = fmt.Sprintf("%0255d", size)
		options.Metadata[subjectKey] = core.Text(strings.Repeat("s", maxValue))
		options.Metadata[ackKey] = core.Text(name + name)
		put(q, "", &options)
		l := lease(t, q)
		check(l.Bury(core.ConsumerRejected))
		must(q.Requeue(t.Context(), l.Job().ID, nil))
		check(lease(t, q).Ack())
	}
}
