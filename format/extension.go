package format

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
)

// An Extension is the part of a job's envelope that varies in size. Only ContentType is required.
type Extension struct {
	NotBefore    uint64 // the delay asked for at the put, in Unix ns
	ContentType  string // 1 to 255 bytes of printable ASCII
	Metadata     Metadata
	ProducerID   string // up to 255 bytes of UTF-8, without NUL
	TraceContext []byte // up to 1,024 bytes
}

const (
	maxContentType  = 255
	maxEntries      = 256
	maxKey          = 64
	maxValue        = 4096
	maxProducerID   = 255
	maxTraceContext = 1024
)

// A job with no options always has the same extension, which spares it the library's reflection.
const (
	plainType      = "application/octet-stream"
	plainExtension = "\xa1\x02\x78\x18" + plainType
)

// wireExtension is the CBOR map. Its pointers keep a field that is present and zero,
// which other implementations write, apart from one that is absent.
type wireExtension struct {
	NotBefore    *uint64        `cbor:"1,keyasint,omitzero"`
	ContentType  string         `cbor:"2,keyasint,omitempty"`
	Metadata     map[string]any `cbor:"3,keyasint,omitempty"`
	ProducerID   *string        `cbor:"4,keyasint,omitzero"`
	TraceContext *[]byte        `cbor:"5,keyasint,omitzero"`
}

// The encoder is made on first use, to keep it out of every program's start.
var encoder = sync.OnceValues(func() (cbor.EncMode, error) {
	options := cbor.CoreDetEncOptions()
	options.NilContainers = cbor.NilContainerAsEmpty
	return options.EncMode()
})

func (w *wireExtension) marshal() ([]byte, error) {
	mode, err := encoder()
	if err != nil {
		return nil, err
	}
	return mode.Marshal(w)
}

// Encode returns the extension's bytes, leaving out zero fields, or [ErrInvalid] if a field
// breaks its rule or the whole is over [MaxExtension].
func (e Extension) Encode() ([]byte, error) {
	return e.encodeIn(make([]byte, 0, len(plainExtension))) // inlined, so that the buffer can be on the caller's stack
}

func (e Extension) encodeIn(buffer []byte) ([]byte, error) {
	if e.ContentType == plainType && e.NotBefore == 0 && len(e.Metadata)+len(e.ProducerID)+len(e.TraceContext) == 0 {
		return append(buffer, plainExtension...), nil
	}
	b, err := e.encode()
	if err != nil {
		return nil, fmt.Errorf("%w %w", ErrInvalid, err)
	}
	return b, nil
}

func (e Extension) encode() ([]byte, error) {
	if err := e.validate(); err != nil {
		return nil, err
	}
	w := wireExtension{ContentType: e.ContentType}
	if e.NotBefore != 0 {
		w.NotBefore = &e.NotBefore
	}
	if e.ProducerID != "" {
		w.ProducerID = &e.ProducerID
	}
	if len(e.TraceContext) != 0 {
		w.TraceContext = &e.TraceContext
	}
	if len(e.Metadata) != 0 {
		w.Metadata = make(map[string]any, len(e.Metadata))
		for key, value := range e.Metadata {
			w.Metadata[key] = value.native()
		}
	}
	b, err := w.marshal()
	if err == nil && len(b) > MaxExtension {
		err = fmt.Errorf("metadata: the job's fields take %d bytes together, and the limit is %d; "+
			"put large data in the payload",
			len(b), MaxExtension)
	}
	return b, err
}

// DecodeExtension reads exactly one extension. A field that is present but zero or empty
// reads as if it were absent.
func DecodeExtension(b []byte) (Extension, error) {
	if string(b) == plainExtension {
		return Extension{ContentType: plainType}, nil
	}
	e, err := decodeExtension(b)
	if err != nil {
		// The cause is text only: a caller must not take the library's io.EOF for its own.
		return Extension{}, fmt.Errorf("%w job extension: %s", ErrCorrupt, err.Error())
	}
	return e, nil
}

func decodeExtension(b []byte) (Extension, error) {
	if len(b) > MaxExtension {
		return Extension{}, fmt.Errorf("size is %d bytes, must be at most %d", len(b), MaxExtension)
	}
	var w wireExtension
	if err := cbor.Unmarshal(b, &w); err != nil {
		return Extension{}, err
	}
	e := Extension{ContentType: w.ContentType}
	if w.NotBefore != nil {
		e.NotBefore = *w.NotBefore
	}
	if w.ProducerID != nil {
		e.ProducerID = *w.ProducerID
	}
	if w.TraceContext != nil && len(*w.TraceContext) != 0 {
		e.TraceContext = *w.TraceContext
	}
	if len(w.Metadata) != 0 {
		e.Metadata = make(Metadata, len(w.Metadata))
		for key, value := range w.Metadata {
			e.Metadata[key] = fromNative(value)
		}
	}
	if err := e.validate(); err != nil {
		return Extension{}, err
	}
	// The library reads more than the format allows. All of that fails to come back the same.
	if again, err := w.marshal(); err != nil || !bytes.Equal(again, b) {
		return Extension{}, errors.New("must be deterministic CBOR with only the keys 1 to 5, each once and in order")
	}
	return e, nil
}

// validate leaves the kind of error to its caller, who knows where the value came from.
func (e Extension) validate() error {
	if e.ContentType == "" || len(e.ContentType) > maxContentType {
		return fmt.Errorf("content type: is %d bytes, must be 1 to %d", len(e.ContentType), maxContentType)
	}
	if strings.ContainsFunc(e.ContentType, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("content type %q: must be printable ASCII", e.ContentType)
	}
	if len(e.ProducerID) > maxProducerID {
		return fmt.Errorf("producer id: is %d bytes, must be at most %d", len(e.ProducerID), maxProducerID)
	}
	if !utf8.ValidString(e.ProducerID) || strings.Contains(e.ProducerID, "\x00") {
		return fmt.Errorf("producer id %q: must be UTF-8 without NUL", e.ProducerID)
	}
	if len(e.TraceContext) > maxTraceContext {
		return fmt.Errorf("trace context: is %d bytes, must be at most %d", len(e.TraceContext), maxTraceContext)
	}
	return e.Metadata.validate()
}

func (m Metadata) validate() error {
	if len(m) == 0 {
		return nil
	}
	if len(m) > maxEntries {
		return fmt.Errorf("metadata: has %d entries, must have at most %d", len(m), maxEntries)
	}
	// Sorted, so that the same input always gets the same error.
	for _, key := range slices.Sorted(maps.Keys(m)) {
		value := m[key]
		if !validKey(key) {
			return fmt.Errorf("metadata key %.80q: must be 1 to %d of a-z, 0-9, '.', '_' and '-', "+
				"starting with a letter or digit",
				key, maxKey)
		}
		if value.kind == noValue {
			return fmt.Errorf("metadata value for %q: must be a boolean, a 64-bit integer, text or bytes", key)
		}
		if len(value.data) > maxValue {
			return fmt.Errorf("metadata value for %q: is %d bytes, must be at most %d", key, len(value.data), maxValue)
		}
		if value.kind == textValue && !utf8.ValidString(value.data) {
			return fmt.Errorf("metadata value for %q: text must be UTF-8", key)
		}
	}
	return nil
}

func validKey(key string) bool {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	return key != "" && len(key) <= maxKey &&
		strings.Contains(first, key[:1]) && strings.TrimLeft(key, first+"._-") == ""
}
