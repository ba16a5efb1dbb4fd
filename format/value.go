package format

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// Metadata is a job's labels: at most 256, with keys of the form [a-z0-9][a-z0-9._-]{0,63}.
type Metadata map[string]Value

// A Value is a boolean, an integer, or up to 4,096 bytes of text or binary data.
// Values can be compared with ==. The zero Value holds nothing and cannot be stored.
type Value struct {
	kind   valueKind
	number uint64
	data   string
}

type valueKind uint8

const (
	noValue valueKind = iota
	boolValue
	unsignedValue
	negativeValue
	textValue
	bytesValue
)

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{kind: boolValue, number: 1}
	}
	return Value{kind: boolValue}
}

// Int returns an integer value. Only the number is stored, so Int(5) == Uint(5).
func Int(n int64) Value {
	if n < 0 {
		return Value{kind: negativeValue, number: uint64(n)}
	}
	return Uint(uint64(n))
}

// Uint returns an integer value.
func Uint(n uint64) Value { return Value{kind: unsignedValue, number: n} }

// Text returns a text value, which must be UTF-8 to be stored.
func Text(s string) Value { return Value{kind: textValue, data: s} }

// Bytes returns a binary value that holds a copy of b.
func Bytes(b []byte) Value { return Value{kind: bytesValue, data: string(b)} }

// Bool returns the value, and whether it is a boolean.
func (v Value) Bool() (value, ok bool) { return v == Bool(true), v.kind == boolValue }

// Int returns the value, and whether it is an integer that fits an int64.
func (v Value) Int() (int64, bool) {
	if v.kind == negativeValue || v.kind == unsignedValue && v.number <= math.MaxInt64 {
		return int64(v.number), true
	}
	return 0, false
}

// Uint returns the value, and whether it is an integer that is not negative.
func (v Value) Uint() (uint64, bool) {
	if v.kind != unsignedValue {
		return 0, false
	}
	return v.number, true
}

// Text returns the value, and whether it is text.
func (v Value) Text() (string, bool) {
	if v.kind != textValue {
		return "", false
	}
	return v.data, true
}

// Bytes returns a copy of the value, and whether it is binary data.
func (v Value) Bytes() ([]byte, bool) {
	if v.kind != bytesValue {
		return nil, false
	}
	return []byte(v.data), true
}

// String returns true or false, a decimal number, the text itself (unquoted and unescaped),
// or binary data in hex.
func (v Value) String() string {
	switch v.kind {
	case boolValue:
		return strconv.FormatBool(v == Bool(true))
	case unsignedValue:
		return strconv.FormatUint(v.number, 10)
	case negativeValue:
		return strconv.FormatInt(int64(v.number), 10)
	case bytesValue:
		return hex.EncodeToString([]byte(v.data))
	}
	return v.data
}

// MarshalJSON writes a boolean, a number or a string. Binary data becomes a string of hex
// digits, and so reads back as text.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.kind == bytesValue {
		return json.Marshal(v.String())
	}
	return json.Marshal(v.native())
}

// UnmarshalJSON reads a boolean, an integer that fits an int64 or a uint64, or a string.
func (v *Value) UnmarshalJSON(data []byte) error {
	// Pointers tell null, which leaves them nil, from a zero value.
	var (
		b *bool
		i *int64
		u *uint64
		s *string
	)
	switch {
	case json.Unmarshal(data, &b) == nil && b != nil:
		*v = Bool(*b)
	case json.Unmarshal(data, &i) == nil && i != nil:
		*v = Int(*i)
	case json.Unmarshal(data, &u) == nil && u != nil:
		*v = Uint(*u)
	case json.Unmarshal(data, &s) == nil && s != nil:
		*v = Text(*s)
	default:
		return fmt.Errorf("%w metadata value %.40q: must be true, false, a 64-bit integer or a string", ErrInvalid, data)
	}
	return nil
}

// native returns the value as the encoding libraries take it.
func (v Value) native() any {
	switch v.kind {
	case boolValue:
		return v == Bool(true)
	case unsignedValue:
		return v.number
	case negativeValue:
		return int64(v.number)
	case textValue:
		return v.data
	case bytesValue:
		return []byte(v.data)
	}
	return nil
}

// fromNative is the inverse of native. Any other type gives the zero Value.
func fromNative(native any) Value {
	switch n := native.(type) {
	case bool:
		return Bool(n)
	case uint64:
		return Uint(n)
	case int64:
		return Int(n)
	case string:
		return Text(n)
	case []byte:
		return Bytes(n)
	}
	return Value{}
}
