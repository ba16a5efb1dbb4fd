package main

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func newParser() jsonlParser { return jsonlParser{base: newJobFlags(), line: newJobFlags()} }

func TestBadJSONLinesNameTheirFault(t *testing.T) {
	for line, want := range map[string]string{
		`{`:                                       "not one whole JSON object",
		`{"payload":"a"}{"payload":"b"}`:          "not one whole JSON object",
		`[{"payload":"a"}]`:                       "not a JSON object",
		`{}`:                                      "needs either",
		`{"payload":null}`:                        "needs either",
		`{"payload":"a","payload_base64":"YQ"}`:   "needs either",
		`{"payload":"a","payload":"b"}`:           `"payload" twice`,
		`{"payload":"\udc80"}`:                    "surrogate",
		`{"payload":"\\ufffd\udc80"}`:             "surrogate",
		"{\"payload\":\"caf\xe9\"}":               "not UTF-8",
		`{"payload_base64":"!"}`:                  "base64",
		`{"Payload":"a"}`:                         `did you mean "payload"`,
		`{"name":"ann"}`:                          `goes inside "payload"`,
		`{"payload":"a","delay":90}`:              "with a unit",
		`{"payload":"a","priority":[1]}`:          "must be a string, a number",
		`{"payload":"a","max_attempts":0}`:        "from 1 to",
		`{"payload":"a","meta":"a=b"}`:            "must be an object",
		`{"payload":"a","meta":{"a":1.5}}`:        "64-bit integer",
		`{"payload":"a","delay":"1s","at":"now"}`: `both "delay" and "at"`,
	} {
		if _, _, err := newParser().parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func FuzzJSONLine(f *testing.F) {
	f.Add(`{"payload":"a","meta":{"k":1},"delay":"1d"}`)
	f.Add("\ufffd \\ufffd 😀")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := newParser().parse([]byte(text)); err == nil && !json.Valid([]byte(text)) {
			t.Errorf("%q was accepted", text)
		}
		line, _ := json.Marshal(map[string]string{"payload": text})
		if payload, _, err := newParser().parse(line); err != nil || utf8.ValidString(text) && string(payload) != text {
			t.Errorf("%s gave %q, %v", line, payload, err)
		}
	})
}
