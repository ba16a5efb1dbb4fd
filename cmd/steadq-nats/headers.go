package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

// The headers that carry a job's fields. Metadata has a prefix, so that no key can be an order to the server.
const (
	contentTypeHeader = "Content-Type"
	priorityHeader    = "Steadq-Priority"
	attemptsHeader    = "Steadq-Max-Attempts"
	timeoutHeader     = "Steadq-Timeout"
	resultHeader      = "Steadq-Result"
	producerHeader    = "Steadq-Producer-Id"
	parentHeader      = "traceparent"
	stateHeader       = "tracestate"
	metadataPrefix    = "Steadq-Meta-"
)

// The metadata that pull adds.
const (
	subjectKey = "nats.subject"
	idKey      = "nats.id"      // the message's id, which from push is that of the job that was pushed
	ackKey     = "nats.ack"     // where to send the message's ack
	droppedKey = "nats.dropped" // how many headers could not be kept
)

// These leave room in a job's 256 values and 64 KiB for what pull and the queue add.
const (
	maxValues        = 240
	maxMetadataBytes = 48 << 10
)

// The limits of a job's fields, as in [core.JobOptions].
const maxName, maxTrace, maxValue = 255, 1024, 4096

var legalKey = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

func isOwnKey(key string) bool {
	return key == subjectKey || key == idKey || key == ackKey || key == droppedKey
}

// headersOf fails for a job whose metadata would not arrive whole.
func headersOf(job core.Job) (nats.Header, error) {
	header := nats.Header{}
	header.Set(jetstream.MsgIDHeader, job.ID.String()) // so that the stream drops a repeat
	header.Set(contentTypeHeader, encode(core.Text(job.ContentType)))
	header.Set(priorityHeader, fmt.Sprint(job.Priority))
	header.Set(attemptsHeader, fmt.Sprint(job.MaxAttempts))
	if job.Timeout > 0 {
		header.Set(timeoutHeader, strings.Replace(job.Timeout.String(), "µ", "u", 1))
	}
	if job.Result {
		header.Set(resultHeader, "true")
	}
	if job.ProducerID != "" {
		header.Set(producerHeader, encode(core.Text(job.ProducerID)))
	}
	if len(job.TraceContext) > 0 {
		parent, state, hasState := strings.Cut(string(job.TraceContext), "\n")
		header.Set(parentHeader, encode(textOrBytes(parent)))
		if hasState {
			header.Set(stateHeader, encode(textOrBytes(state)))
		}
	}
	count, size := 0, 0
	for key, value := range job.Metadata {
		if !isOwnKey(key) {
			header.Set(metadataPrefix+key, encode(value))
			count, size = count+1, size+len(key)+len(contents(value))
		}
	}
	if count > maxValues || size > maxMetadataBytes {
		const tooMuch = "its metadata is %d values in %d bytes, and at most %d values in %d bytes can travel"
		return nil, fmt.Errorf(tooMuch, count, size, maxValues, maxMetadataBytes)
	}
	return header, nil
}

// optionsOf makes a job's options of any message's headers, and names those that a job cannot hold.
func optionsOf(header nats.Header) (options core.JobOptions, dropped []string) {
	r := headerReader{JobOptions: core.JobOptions{Metadata: core.Metadata{}}}
	var foreign []string // they get the room that is left
	for _, name := range slices.Sorted(maps.Keys(header)) {
		known, ok := r.setField(name, strings.Join(header[name], ", "))
		if !known {
			foreign = append(foreign, name)
		} else if !ok {
			dropped = append(dropped, name)
		}
	}
	for _, name := range foreign {
		if !r.addMetadata(name, textOrBytes(strings.Join(header[name], ", "))) {
			dropped = append(dropped, name)
		}
	}
	if trace := r.parent + r.state; len(trace) > maxTrace {
		dropped = append(dropped, parentHeader)
	} else if trace != "" {
		r.TraceContext = []byte(trace)
	}
	if r.id != "" {
		r.Metadata[idKey] = textOrBytes(r.id)
	}
	if len(dropped) > 0 {
		r.Metadata[droppedKey] = core.Int(int64(len(dropped)))
	}
	return r.JobOptions, dropped
}

type headerReader struct {
	core.JobOptions
	id, parent, state string
	size              int // of the metadata
}

// setField reports whether the header is one of ours, in any case, and whether its value could be used.
func (r *headerReader) setField(name, text string) (known, ok bool) {
	is := func(header string) bool { return strings.EqualFold(name, header) }
	value := contents(decode(text))
	switch key, isMetadata := strings.CutPrefix(strings.ToLower(name), strings.ToLower(metadataPrefix)); {
	case isMetadata:
		return true, r.addMetadata(key, decode(text))
	case is(contentTypeHeader):
		return true, setIf(&r.ContentType, value, len(value) <= maxName && isPrintable(value))
	case is(producerHeader):
		legal := len(value) <= maxName && utf8.ValidString(value) && !strings.Contains(value, "\x00")
		return true, setIf(&r.ProducerID, value, legal)
	case is(priorityHeader):
		n, err := strconv.ParseInt(text, 10, 16)
		return true, setIf(&r.Priority, int16(n), err == nil)
	case is(attemptsHeader):
		n, err := strconv.ParseUint(text, 10, 32)
		return true, setIf(&r.MaxAttempts, uint32(n), err == nil)
	case is(timeoutHeader):
		timeout, err := time.ParseDuration(text)
		return true, setIf(&r.Timeout, timeout, err == nil && timeout >= 0)
	case is(resultHeader):
		result, err := strconv.ParseBool(text)
		return true, setIf(&r.Result, result, err == nil)
	case is(parentHeader):
		r.parent = value
	case is(stateHeader):
		r.state = "\n" + value
	case is(jetstream.MsgIDHeader):
		if len(text) > maxName {
			return true, false
		}
		r.id = text
	default:
		return false, false
	}
	return true, true
}

func setIf[T any](field *T, value T, legal bool) bool {
	if legal {
		*field = value
	}
	return legal
}

func (r *headerReader) addMetadata(name string, value core.Value) bool {
	key, size := strings.ToLower(name), len(contents(value))
	if _, taken := r.Metadata[key]; taken || !legalKey.MatchString(key) || isOwnKey(key) ||
		strings.HasPrefix(key, "steadq.") {
		return false
	}
	if size > maxValue || len(r.Metadata) >= maxValues || r.size+len(key)+size > maxMetadataBytes {
		return false
	}
	r.Metadata[key], r.size = value, r.size+len(key)+size
	return true
}

// encode writes a value in printable ASCII, which [decode] reads back with its type. The client would turn
// newlines into spaces and trim the ends, so text is bare only where that is safe, and otherwise a JSON string.
func encode(value core.Value) string {
	text, isText := value.Text()
	if _, isBytes := value.Bytes(); isBytes {
		return "0x" + value.String()
	} else if !isText {
		return value.String()
	}
	// Server 2.9 misses a header of its own if that name occurs earlier, inside a value.
	const serverPrefix = "Nats-"
	if text != "" && isPrintable(text) && strings.TrimSpace(text) == text && decode(text) == value &&
		!strings.Contains(text, serverPrefix) {
		return text
	}
	var quoted []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || unit == '"' || unit == '\\' {
			quoted = fmt.Appendf(quoted, `\u%04x`, unit)
		} else {
			quoted = append(quoted, byte(unit))
		}
	}
	return `"` + strings.ReplaceAll(string(quoted), serverPrefix, `Nats\u002d`) + `"`
}

func decode(text string) core.Value {
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		if data, err := hex.DecodeString(digits); err == nil {
			return core.Bytes(data)
		}
	}
	var value core.Value
	if json.Unmarshal([]byte(text), &value) == nil && value != (core.Value{}) && utf8.ValidString(text) &&
		(text[0] == '"' || value.String() == text) {
		return value
	}
	return textOrBytes(text)
}

func textOrBytes(text string) core.Value {
	if utf8.ValidString(text) {
		return core.Text(text)
	}
	return core.Bytes([]byte(text))
}

// contents is the value as a string, with binary data as it is.
func contents(value core.Value) string {
	if data, ok := value.Bytes(); ok {
		return string(data)
	}
	return value.String()
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
