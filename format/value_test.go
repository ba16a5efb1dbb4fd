package format

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
)

// views lists what each accessor that accepts v returns. The others must return zero.
func views(t *testing.T, v Value) string {
	var all []string
	add := func(value any, ok bool) {
		if ok {
			all = append(all, fmt.Sprintf("%T %v", value, value))
		} else if !reflect.ValueOf(value).IsZero() {
			t.Errorf("%s is no %T, yet gives %v", v, value, value)
		}
	}
	add(v.Bool())
	add(v.Int())
	add(v.Uint())
	add(v.Text())
	add(v.Bytes())
	return strings.Join(all, ", ")
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		value             Value
		views, text, json string
	}{
		{Value{}, "", "", "null"},
		{Bool(true), "bool true", "true", "true"},
		{Bool(false), "bool false", "false", "false"},
		{Int(0), "int64 0, uint64 0", "0", "0"},
		{Int(1), "int64 1, uint64 1", "1", "1"},
		{Int(-1), "int64 -1", "-1", "-1"},
		{Uint(math.MaxInt64), "int64 9223372036854775807, uint64 9223372036854775807",
			"9223372036854775807", "9223372036854775807"},
		{Uint(1 << 63), "uint64 9223372036854775808", "9223372036854775808", "9223372036854775808"},
		{Text(""), "string ", "", `""`},
		{Text(`a"b`), `string a"b`, `a"b`, `"a\"b"`},
		{Bytes([]byte{0, 255}), "[]uint8 [0 255]", "00ff", `"00ff"`},
	} {
		got := [...]string{views(t, c.value), c.value.String(), string(must(json.Marshal(c.value)))}
		if want := [...]string{c.views, c.text, c.json}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if Int(5) != Uint(5) || Text("a") == Bytes([]byte("a")) || Bool(true) == Int(1) {
		t.Error("values must be equal exactly when they are stored alike")
	}
}

var jsonValues = map[string]Value{
	"true": Bool(true), "false": Bool(false), "0": Int(0), "-9223372036854775808": Int(math.MinInt64),
	"18446744073709551615": Uint(math.MaxUint64), `"5"`: Text("5"), `"\u00e9"`: Text("é"),
}

func TestValueFromJSON(t *testing.T) {
	for text, want := range jsonValues {
		var got Value
		if err := json.Unmarshal([]byte(text), &got); got != want || err != nil {
			t.Errorf("%s reads as %#v, %v", text, got, err)
		}
	}
	for _, bad := range []string{"null", "1.5", "1e3", "[]", "{}", "18446744073709551616", "-9223372036854775809"} {
		checkError(t, json.Unmarshal([]byte(bad), new(Value)), ErrInvalid, bad)
	}
}

func FuzzValueJSON(f *testing.F) {
	for text := range jsonValues {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var v, again Value
		if err := v.UnmarshalJSON(data); err != nil {
			checkError(t, err, ErrInvalid, "metadata value")
		} else if err := again.UnmarshalJSON(must(v.MarshalJSON())); again != v || err != nil {
			t.Fatalf("%#v comes back as %#v, %v", v, again, err)
		}
	})
}
