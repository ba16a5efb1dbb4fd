package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

// A jsonlParser turns lines of put --jsonl into jobs.
type jsonlParser struct {
	base *jobFlags // from the command line: the defaults of every line
	line *jobFlags
}

type member struct {
	name  string // with hyphens, as a flag
	value json.RawMessage
}

func (p jsonlParser) parse(line []byte) (payload []byte, options *core.JobOptions, err error) {
	members, err := splitObject(line)
	if err != nil {
		return nil, nil, err
	}
	given := func(name string) bool {
		return slices.ContainsFunc(members, func(m member) bool { return m.name == name })
	}
	p.line.reset(p.base)
	switch starts := slices.DeleteFunc(slices.Clone(startFlags), func(name string) bool { return !given(name) }); {
	case len(starts) > 1:
		return nil, nil, fmt.Errorf("has both %q and %q", memberName(starts[0]), memberName(starts[1]))
	case len(starts) == 1:
		p.line.options.Delay, p.line.options.NotBefore = 0, time.Time{}
	}
	for _, m := range members {
		switch m.name {
		case "payload":
			payload, err = p.payload(m.value, given("content-type"))
		case "payload-base64":
			payload, err = decodeBase64(m.value)
		case "meta":
			err = p.addMetadata(m.value)
		default:
			err = p.setFlag(m)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%.80q: %w", memberName(m.name), err)
		}
	}
	if given("payload") == given("payload-base64") {
		return nil, nil, errors.New(`needs either "payload" or "payload_base64"`)
	}
	err = p.line.settle(given)
	return payload, new(p.line.options), err
}

func memberName(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// maxMembers is far above the number of options, and keeps the search for a repeat quick.
const maxMembers = 100

// splitObject returns the members of a JSON object that are not null.
func splitObject(line []byte) ([]member, error) {
	if !utf8.Valid(line) {
		return nil, errors.New(`is not UTF-8; convert the file, or use "payload_base64" for binary data`)
	}
	// The first line of an indented array is not JSON either, but needs the advice for an array.
	isArray := bytes.HasPrefix(bytes.TrimSpace(line), []byte("["))
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil && !isArray {
		return nil, fmt.Errorf("is not one whole JSON object (%w); 'jq -c' puts each on its own line", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return nil, errors.New(`is not a JSON object such as {"payload": "text"}; 'jq -c .[]' splits an array`)
	}
	var members []member
	for decoder.More() {
		name, err := decoder.Token()
		m := member{name: strings.ReplaceAll(fmt.Sprint(name), "_", "-")}
		if err := errors.Join(err, decoder.Decode(&m.value)); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(members, func(other member) bool { return other.name == m.name }) {
			return nil, fmt.Errorf("has %.80q twice", name)
		}
		if len(members) == maxMembers {
			return nil, errors.New(`has too many members; the job's own data goes inside "payload"`)
		}
		if string(m.value) != "null" {
			members = append(members, m)
		}
	}
	return members, nil
}

// payload returns the text of a string, and any other value as it was written.
func (p jsonlParser) payload(value json.RawMessage, hasContentType bool) ([]byte, error) {
	if value[0] == '"' {
		text, err := decodeString(value)
		return []byte(text), err
	}
	if !hasContentType && p.base.options.ContentType == "" {
		p.line.options.ContentType = "application/json"
	}
	return value, nil
}

// decodeString refuses half a surrogate pair, which package json would quietly turn into U+FFFD.
func decodeString(value json.RawMessage) (string, error) {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return "", errors.New("must be a string")
	}
	if got := strings.Count(text, "\ufffd"); got > 0 {
		written := strings.ToLower(strings.ReplaceAll(string(value), `\\`, "__"))
		if got > strings.Count(written, "\ufffd")+strings.Count(written, `\ufffd`) {
			return "", errors.New(`has half a surrogate pair, which is not text; use "payload_base64" for binary data`)
		}
	}
	return text, nil
}

func decodeBase64(value json.RawMessage) ([]byte, error) {
	text, err := decodeString(value)
	if err != nil {
		return nil, err
	}
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
}

func (p jsonlParser) addMetadata(value json.RawMessage) error {
	if value[0] != '{' {
		return errors.New(`must be an object such as {"customer": "acme"}`)
	}
	merged := core.Metadata{}
	maps.Copy(merged, p.line.options.Metadata)
	p.line.options.Metadata = merged
	return json.Unmarshal(value, &merged)
}

func (p jsonlParser) setFlag(m member) error {
	flag := p.line.flags.Lookup(m.name)
	if flag == nil {
		known := []string{"payload", "payload-base64"}
		p.line.flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		// Go's name for "meta" is too far from it for closest.
		if name := closest(strings.Replace(m.name, "metadata", "meta", 1), known); name != "" {
			return fmt.Errorf("no such option; did you mean %q?", memberName(name))
		}
		return errors.New(`no such option; the job's own data goes inside "payload", or use --lines`)
	}
	switch m.value[0] {
	case '{', '[':
		return errors.New("must be a string, a number, true or false")
	case '"':
		text, err := decodeString(m.value)
		if err != nil {
			return err
		}
		return flag.Value.Set(text)
	}
	return flag.Value.Set(strings.TrimSuffix(string(m.value), ".0")) // data frames write 5 as 5.0
}
