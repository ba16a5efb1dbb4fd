package jsonrpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// The standard error codes, and one from the range that is left to servers.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeNoSuchMethod   = -32601
	CodeInvalidParams  = -32602
	CodeBusy           = -32000
)

// Error is the error member of a response.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error] with no data.
func Errorf(code int, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// DecodeParams reads named parameters into a struct, and refuses any that it lacks.
func DecodeParams(params json.RawMessage, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Errorf(CodeInvalidParams, "invalid params: %q cannot be a JSON %.80s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return Errorf(CodeInvalidParams, "invalid params: %.200v", err)
	}
	return nil
}

type request struct {
	id     json.RawMessage // as it was written, so that no digit is lost; nil for a notification
	method string
	params json.RawMessage // an object or an array
}

var null = json.RawMessage("null")

// parseRequest returns, even with an error, the id under which to answer.
func parseRequest(text json.RawMessage) (request, error) {
	var members map[string]json.RawMessage
	r := request{id: null, params: json.RawMessage("{}")}
	if json.Unmarshal(text, &members) != nil {
		return r, Errorf(CodeInvalidRequest, "invalid request: want an object")
	}
	id, hasID := members["id"]
	if hasID {
		if bytes.ContainsAny(id[:1], "{[tf") {
			return r, Errorf(CodeInvalidRequest, `invalid request: "id" must be a string or a number`)
		}
		r.id = id
	}
	var version string
	if json.Unmarshal(members["jsonrpc"], &version) != nil || version != "2.0" {
		return r, Errorf(CodeInvalidRequest, `invalid request: want "jsonrpc": "2.0"`)
	}
	if json.Unmarshal(members["method"], &r.method) != nil || r.method == "" {
		return r, Errorf(CodeInvalidRequest, `invalid request: "method" must be a name`)
	}
	if params, given := members["params"]; given && !bytes.Equal(params, null) {
		if !bytes.ContainsAny(params[:1], "{[") {
			return r, Errorf(CodeInvalidRequest, `invalid request: "params" must be an object`)
		}
		r.params = params
	}
	r.id = id
	return r, nil
}

// splitLine returns the requests of a line, and whether they came as a batch.
func splitLine(line []byte) (requests []json.RawMessage, batch bool, err error) {
	if !utf8.Valid(line) {
		return nil, false, Errorf(CodeParse, "parse error: the line is not UTF-8")
	}
	if line[0] == '[' {
		batch, err = true, json.Unmarshal(line, &requests)
	} else {
		requests = make([]json.RawMessage, 1)
		err = json.Unmarshal(line, &requests[0])
	}
	switch {
	case err != nil:
		return nil, false, Errorf(CodeParse, "parse error: %v; a message is one line of JSON", err)
	case len(requests) == 0 || len(requests) > MaxBatch:
		return nil, false, Errorf(CodeInvalidRequest, "invalid request: a batch holds from 1 to %d calls", MaxBatch)
	}
	return requests, batch, nil
}

var errLongLine = Errorf(CodeInvalidRequest, "invalid request: the line is longer than %d MiB", MaxLine>>20)

// readLine returns the next line that is not blank, without its white space or a byte order mark.
// After errLongLine it can be called again.
func readLine(in *bufio.Reader) ([]byte, error) {
	var line []byte
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		size += len(bytes.TrimSuffix(part, []byte("\n")))
		if size <= MaxLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case size > MaxLine:
			return nil, errLongLine
		case len(line) > 0:
			return line, nil
		case err != nil:
			return nil, err
		}
		size = 0
	}
}

// marshal is json.Marshal, but writes an integer that a JavaScript number cannot hold as a string.
func marshal(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return quoteLargeIntegers(bytes.TrimSpace(buffer.Bytes())), nil
}

func quoteLargeIntegers(text []byte) []byte {
	var quoted []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			end := len(text) - len(bytes.TrimLeft(text[i:], "+-.eE0123456789"))
			if isLargeInteger(text[i:end]) {
				quoted = fmt.Appendf(quoted, `%s"%s"`, text[copied:i], text[i:end])
				copied = end
			}
			i = end - 1
		}
	}
	if copied == 0 {
		return text
	}
	return append(quoted, text[copied:]...)
}

func isLargeInteger(number []byte) bool {
	const maxSafe = "9007199254740991" // 2^53 - 1
	digits := bytes.TrimPrefix(number, []byte("-"))
	return !bytes.ContainsAny(digits, ".eE") &&
		(len(digits) > len(maxSafe) || len(digits) == len(maxSafe) && string(digits) > maxSafe)
}
