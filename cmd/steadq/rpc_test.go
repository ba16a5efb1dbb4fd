package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The clients' cases, in clients/tests, try every method. These tests are of what a client cannot do.

type rpcProcess struct {
	*testing.T
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.Closer
	answers *bufio.Scanner
}

func startRPC(t *testing.T, command ...string) rpcProcess {
	queue := filepath.Join(t.TempDir(), "q")
	mustRun(t, 0, "steadq", "init", queue, "--allow-unsupported-fs", "--shards", "4")
	cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], "rpc", queue)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	stdin, _ := cmd.StdinPipe() // Start reports a shortage of descriptors too
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return rpcProcess{t, cmd, stdin, stdout, bufio.NewScanner(stdout)}
}

func (p rpcProcess) send(method, params string) {
	fmt.Fprintf(p.stdin, `{"jsonrpc":"2.0","id":%q,"method":%[1]q,"params":%s}`+"\n", method, params)
}

// expect returns the next answer, which must have all the phrases.
func (p rpcProcess) expect(phrases ...string) []byte {
	p.Helper()
	p.answers.Scan()
	for _, phrase := range phrases {
		if !strings.Contains(p.answers.Text(), phrase) {
			p.Fatalf("no %s in the answer %q", phrase, p.answers.Text())
		}
	}
	return p.answers.Bytes()
}

func (p rpcProcess) exitsCleanly() {
	p.Helper()
	if err := p.cmd.Wait(); err != nil {
		p.Error(err)
	}
}

// startWaiting returns once a lease is known to be open.
func startWaiting(t *testing.T) rpcProcess {
	p := startRPC(t, "steadq")
	p.send("lease", `{"wait":"1h"}`)
	p.send("hello", `{}`)
	p.expect(`"protocol":1`)
	return p
}

func TestRPCAnswersAWaitingCallAfterTheEndOfStdin(t *testing.T) {
	p := startWaiting(t)
	p.stdin.Close()
	mustRun(t, 0, "steadq", "put", p.cmd.Args[2], "--data", "late")
	p.expect(`"payload":"late"`)
	p.exitsCleanly()
}

func TestRPCDoesNotOutliveItsClient(t *testing.T) {
	p := startWaiting(t)
	p.stdout.Close()
	p.exitsCleanly()
}

func TestRPCEndsAWaitingCallOnSIGTERM(t *testing.T) {
	p := startWaiting(t)
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.expect(`"outcome":"not_committed"`, `"kind":"closed"`)
	p.exitsCleanly()
}

func TestRPCGoesOnAfterAnUnknownOutcome(t *testing.T) {
	p := startRPC(t, "steadq-faulty", "one-barrier")
	p.send("put", `{"payload":"doubtful"}`)
	var answer struct {
		Error struct {
			Data struct{ Ticket json.RawMessage }
		}
	}
	if err := json.Unmarshal(p.expect(`"code":2`, `"outcome":"unknown"`), &answer); err != nil {
		t.Fatal(err)
	}
	p.send("put", `{"payload":"sure"}`)
	p.expect(`"duplicate":false`)
	p.send("resolve", fmt.Sprintf(`{"ticket":%s}`, answer.Error.Data.Ticket))
	p.expect(`"observed":"destination"`)
	p.stdin.Close()
	p.exitsCleanly()
}

func TestRPCRefusesBadParameters(t *testing.T) {
	p := startRPC(t, "steadq")
	for _, test := range [][3]string{
		{"put", `{}`, "needs either"},
		{"put_many", `{"jobs":[{"payload":"a"},{"payload":"b","delay":5}]}`, "jobs[1]"},
		{"put_many", `{}`, "must be an array"},
		{"lease", `{"wait":5}`, "with a unit"},
		{"lease", `{"duration":"0s"}`, "from 1 s"},
		{"lease", `{"count":2}`, "unknown field"},
		{"ack", `{}`, "is missing"},
		{"ack", `{"handle":{}}`, "cannot be a JSON object"},
		{"ack", `{"handle":"x","result":1,"result_base64":""}`, "given twice"},
		{"bury", `{"handle":"x","reason":"bored"}`, "consumer_rejected"},
		{"wait", `{}`, "is missing"},
		{"resolve", `{"ticket":"{}"}`, "ticket"},
	} {
		p.send(test[0], test[1])
		p.expect(`"code":-32602`, `"outcome":"not_committed"`, test[2])
	}
	p.send("lease", `{}`)
	p.expect(`"result":null`)
	p.send("shutdown", `{}`)
	p.expect(`"result":{}`)
	p.exitsCleanly()
}
