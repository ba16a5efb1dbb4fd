package main

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// viewed has viewers refresh a new dashboard of a queue as its script does. It returns the seconds that
// the slowest page took, and the seconds of CPU that the server used.
func viewed(dir string, viewers int) (slowest, cpu float64) {
	cmd := exec.Command(beside("steadq"), "dash", dir, "--listen", "127.0.0.1:0")
	output := must(cmd.StdoutPipe())
	check(cmd.Start())
	defer func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }()
	url := strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n')))
	var mu sync.Mutex
	rate(viewers, 15**sample, func() func() int {
		return func() int {
			took := seconds(func() {
				response := must(http.Get(url))
				defer response.Body.Close()
				must(io.Copy(io.Discard, response.Body))
			})
			mu.Lock()
			slowest = max(slowest, took)
			mu.Unlock()
			time.Sleep(2 * time.Second)
			return 1
		}
	})
	return slowest, cpuSeconds(cmd.Process.Pid)
}

func dashboardRows() []row {
	cpuFor := func(viewers int) func() float64 {
		return func() float64 {
			_, cpu := viewed(million(), viewers)
			return cpu
		}
	}
	return []row{
		{"million, slowest dashboard page", "s", alone(func() float64 {
			slowest, _ := viewed(million(), 10)
			return slowest
		}), []target{{max: 1}}},
		{"million, dashboard's CPU", "s", func() []contender {
			return []contender{{"ten viewers", cpuFor(10)}, {"one", cpuFor(1)}}
		}, []target{{against: "one"}}},
	}
}
