package format

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/names"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// vectors is the part of spec/vectors.json that is about records.
type vectors struct {
	Queue struct {
		ID            names.QueueID `json:"queue_id"`
		Shards        uint32
		LeaseWidth    uint64 `json:"lease_width"`
		DelayedWidth  uint64 `json:"delayed_width"`
		TerminalWidth uint64 `json:"terminal_width"`
		Created       uint64
		MaxPayload    uint64 `json:"max_payload"`
		Hex           hexBytes
	}
	Jobs []struct {
		ID           names.JobID
		MaxAttempts  uint32 `json:"max_attempts"`
		Created      uint64
		NotBefore    uint64 `json:"not_before"`
		ContentType  string `json:"content_type"`
		Metadata     Metadata
		Binary       map[string]hexBytes `json:"binary_metadata"`
		ProducerID   string              `json:"producer_id"`
		TraceContext hexBytes            `json:"trace_context"`
		Payload      string
		Header       hexBytes `json:"header_hex"`
		Extension    hexBytes `json:"extension_hex"`
	}
	Receipt struct {
		ID             names.JobID
		EnvelopeDigest Digest `json:"envelope_digest"`
		Attempt        uint32
		Token          names.Token
		BucketStart    uint64 `json:"bucket_start"`
		PayloadLength  uint64 `json:"payload_length"`
		Hex            hexBytes
	}
	Watermark struct {
		Watermark
		Hex hexBytes
	}
	RetryDelays []struct {
		ID      names.JobID
		Attempt uint32
		Base    uint64 `json:"base_ms"`
		Cap     uint64 `json:"cap_ms"`
		Plain   uint64 `json:"plain_ms"`
		Jitter  uint64 `json:"jitter_ms"`
	} `json:"retry_delays"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadVectors(t testing.TB) (v vectors) {
	t.Helper()
	err := json.Unmarshal(must(os.ReadFile("../spec/vectors.json")), &v)
	if err != nil || len(v.Jobs) == 0 || len(v.RetryDelays) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return v
}

func (v vectors) queue() Queue {
	q := v.Queue
	return Queue{
		Layout: names.Layout{
			Queue: q.ID, Shards: q.Shards,
			LeaseWidth: q.LeaseWidth, DelayedWidth: q.DelayedWidth, TerminalWidth: q.TerminalWidth,
		},
		Created: q.Created, MaxPayload: q.MaxPayload,
	}
}

// records returns a fresh, valid example of each kind; the job's is its envelope.
func (v vectors) records() map[Kind][]byte {
	return map[Kind][]byte{
		KindQueue:     slices.Clone(v.Queue.Hex),
		KindJob:       slices.Concat(v.Jobs[1].Header, v.Jobs[1].Extension),
		KindReceipt:   slices.Clone(v.Receipt.Hex),
		KindWatermark: slices.Clone(v.Watermark.Hex),
	}
}

func checkVector[T any](t *testing.T, value T, encoded, want []byte, decode func([]byte) (T, error)) {
	t.Helper()
	if !bytes.Equal(encoded, want) {
		t.Errorf("%T encodes as\n%x, want\n%x", value, encoded, want)
	}
	if got, err := decode(want); !reflect.DeepEqual(got, value) || err != nil {
		t.Errorf("decoded %+v, %v, want %+v", got, err, value)
	}
}

func TestRecordVectors(t *testing.T) {
	v := loadVectors(t)
	checkVector(t, v.queue(), must(v.queue().Encode()), v.Queue.Hex, DecodeQueue)
	checkVector(t, v.Watermark.Watermark, v.Watermark.Encode(), v.Watermark.Hex, DecodeWatermark)
	r := v.Receipt
	receipt := Receipt{r.ID, r.EnvelopeDigest, r.Attempt, r.Token, r.BucketStart, r.PayloadLength}
	checkVector(t, receipt, receipt.Encode(), r.Hex, DecodeReceipt)
}

func TestJobVectors(t *testing.T) {
	for _, j := range loadVectors(t).Jobs {
		extension := Extension{j.NotBefore, j.ContentType, j.Metadata, j.ProducerID, j.TraceContext}
		for key, raw := range j.Binary {
			extension.Metadata[key] = Bytes(raw)
		}
		checkVector(t, extension, must(extension.Encode()), j.Extension, DecodeExtension)

		header := Header{
			ID: j.ID, MaxAttempts: j.MaxAttempts, Created: j.Created,
			PayloadLength: uint64(len(j.Payload)), PayloadDigest: sha256.Sum256([]byte(j.Payload)),
		}
		sealed := header.Seal(j.Extension)
		checkVector(t, header, sealed[:], j.Header, DecodeHeader)

		file := slices.Concat(j.Header, j.Extension, []byte(j.Payload))
		if got, err := DecodeHeader(file); got != header || err != nil {
			t.Errorf("DecodeHeader of a whole file = %+v, %v", got, err)
		}
		gotHeader, gotExtension, err := DecodeEnvelope(file)
		clear(file) // callers reuse their buffers
		if gotHeader != header || !reflect.DeepEqual(gotExtension, extension) || err != nil {
			t.Errorf("DecodeEnvelope = %+v, %+v, %v", gotHeader, gotExtension, err)
		}
	}
}

func TestRetryVectors(t *testing.T) {
	v := loadVectors(t)
	for _, c := range v.RetryDelays {
		plain := RetryDelay(v.Queue.ID, c.ID, c.Attempt, c.Base, c.Cap, false)
		jitter := RetryDelay(v.Queue.ID, c.ID, c.Attempt, c.Base, c.Cap, true)
		if plain != c.Plain || jitter != c.Jitter {
			t.Errorf("got %d and %d for %+v", plain, jitter, c)
		}
	}
}
