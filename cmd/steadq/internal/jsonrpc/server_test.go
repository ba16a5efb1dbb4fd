package jsonrpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

// testServer has "echo", "hold", which works until it is released, and "wait", which waits for the end.
func testServer(release <-chan struct{}, begun *int) *Server {
	return &Server{
		Methods: map[string]Method{
			"echo": {Begin: func(params json.RawMessage) (Finish, error) {
				return func(context.Context) (any, error) { return params, nil }, nil
			}},
			"hold": {Begin: func(json.RawMessage) (Finish, error) {
				*begun++
				return func(context.Context) (any, error) { <-release; return true, nil }, nil
			}},
			"wait": {Waits: true, Begin: func(json.RawMessage) (Finish, error) {
				return func(ctx context.Context) (any, error) { <-ctx.Done(); return "ended", nil }, nil
			}},
		},
		Describe: func(err error) *Error {
			described, _ := errors.AsType[*Error](err)
			return &Error{Code: described.Code}
		},
		Unanswered: func(*Error) {},
	}
}

func callOf(method string, id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q}`+"\n", id, method)
}

func failure(id string, code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":""}}`, id, code)
}

func TestEachLineGetsTheStandardAnswerAndTheStreamGoesOn(t *testing.T) {
	const echo, answer = `{"jsonrpc":"2.0","method":"echo"`, `{"jsonrpc":"2.0","id":`
	for line, want := range map[string]string{
		echo + `,"id":18446744073709551615}`:    answer + `18446744073709551615,"result":{}}`,
		"\ufeff " + echo + `,"id":"a"}` + "\r":  answer + `"a","result":{}}`,
		echo + `,"id":null,"params":null}`:      answer + `null,"result":{}}`,
		echo + `}`:                              ``,
		`{"jsonrpc":"2.0","method":"none"}`:     ``,
		`[` + echo + `}]`:                       ``,
		" \r":                                   ``,
		echo:                                    failure("null", CodeParse),
		echo + `,"id":"` + "\xff" + `"}`:        failure("null", CodeParse),
		`[]`:                                    failure("null", CodeInvalidRequest),
		`null`:                                  failure("null", CodeInvalidRequest),
		echo + `,"id":true}`:                    failure("null", CodeInvalidRequest),
		`{"jsonrpc":"2.0","method":1}`:          failure("null", CodeInvalidRequest),
		`{"id":1,"method":"echo"}`:              failure("1", CodeInvalidRequest),
		echo + `,"id":1,"params":5}`:            failure("1", CodeInvalidRequest),
		echo + `,"id":1,"params":[]}`:           failure("1", CodeInvalidParams),
		`{"jsonrpc":"2.0","id":1,"method":"x"}`: failure("1", CodeNoSuchMethod),

		`[` + strings.Repeat("1,", MaxBatch) + `1]`: failure("null", CodeInvalidRequest),
		strings.Repeat("x", MaxLine+1):              failure("null", CodeInvalidRequest),
		`[1,` + echo + `},` + echo + `,"id":2}]`: `[` + failure("null", CodeInvalidRequest) + `,` +
			answer + `2,"result":{}}]`,
	} {
		var out strings.Builder
		in := line + "\n" + strings.TrimSpace(callOf("echo", 99)) // the last line needs no end
		if err := testServer(nil, nil).Serve(t.Context(), strings.NewReader(in), &out); err != nil {
			t.Fatal(err)
		}
		before, after, wentOn := strings.Cut(out.String(), answer+`99,"result":{}}`+"\n")
		if got := strings.TrimSpace(before + after); got != want || !wentOn {
			t.Errorf("%.80q:\n got %s\nwant %s", line, &out, want)
		}
	}
}

func TestOnlyIntegersThatJavaScriptWouldRoundBecomeStrings(t *testing.T) {
	const given = `[9007199254740991,9007199254740992,-18446744073709551615,1.00000000000000000e5,` +
		`"\"9007199254740992\\",{"n":10000000000000000}]`
	const want = `[9007199254740991,"9007199254740992","-18446744073709551615",1.00000000000000000e5,` +
		`"\"9007199254740992\\",{"n":"10000000000000000"}]`
	if got, err := marshal(json.RawMessage(given)); string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWaitingCallsBlockNoOtherAndAreLimited(t *testing.T) {
	in := strings.Repeat(callOf("wait", 1), MaxWaiting) + callOf("wait", 2) + callOf("echo", 3)
	answers, out := io.Pipe()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { out.CloseWithError(testServer(nil, nil).Serve(ctx, strings.NewReader(in), out)) }()
	lines := bufio.NewScanner(answers)
	for _, want := range []string{failure("2", CodeBusy), `{"jsonrpc":"2.0","id":3,"result":{}}`} {
		if !lines.Scan() || lines.Text() != want {
			t.Fatalf("got %s, want %s", lines.Text(), want)
		}
	}
	stop()
	ended := 0
	for lines.Scan() {
		ended++
	}
	if ended != MaxWaiting || lines.Err() != nil {
		t.Errorf("%d waiting calls were answered at the end: %v", ended, lines.Err())
	}
}

func TestReadingPausesAtTheLimitOfWorkingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, begun := make(chan struct{}), 0
		var out strings.Builder
		in := strings.NewReader(strings.Repeat(callOf("hold", 1), 2*MaxWorking))
		done := make(chan error)
		go func() { done <- testServer(release, &begun).Serve(t.Context(), in, &out) }()
		synctest.Wait()
		if begun != MaxWorking {
			t.Errorf("%d calls were begun", begun)
		}
		close(release)
		err := <-done
		if answered := strings.Count(out.String(), `"result":true`); answered != 2*MaxWorking || err != nil {
			t.Errorf("%d calls were answered: %v", answered, err)
		}
	})
}
