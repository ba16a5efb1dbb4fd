// Package browser tests the dashboard in Chromium, against real queues and workers.
package browser

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

var (
	bin         = flag.String("bin", "../../bin", "the folder that holds steadq and steadq-dash")
	screenshots = flag.String("screenshots", "", "a folder to save screenshots in")
)

// patience only turns a hang into a failure that says where it was.
const patience = 3 * time.Minute

// A rig is a folder with a queue named jobs, and a browser.
type rig struct {
	*testing.T
	dir     string
	tab     context.Context
	pointer [2]float64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium has no sandbox for root
	r := &rig{T: t, dir: t.TempDir()}
	ctx, stop := context.WithTimeout(context.Background(), patience)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	r.tab = ctx

	console, complaints := chromedp.Console(ctx), make(chan []string)
	go func() {
		var all []string
		for message, err := range console {
			if err == nil && (message.IsException() || message.Source == "security") {
				all = append(all, message.String())
			}
		}
		complaints <- all
	}()
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stop()
		if all := <-complaints; len(all) > 0 {
			t.Errorf("the console has: %q", all)
		}
	})
	r.steadq("init", "jobs", "--allow-unsupported-fs")
	return r
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) command(args ...string) *exec.Cmd {
	path, err := filepath.Abs(filepath.Join(*bin, "steadq"))
	r.ok(err)
	cmd := exec.CommandContext(r.tab, path, args...) // so that a hang ends too
	cmd.Dir = r.dir
	return cmd
}

func (r *rig) steadq(args ...string) string {
	r.Helper()
	output, err := r.command(args...).CombinedOutput()
	if err != nil {
		r.Fatalf("steadq %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r *rig) prints(want string, args ...string) {
	r.Helper()
	if got := r.steadq(args...); !strings.Contains(got, want) {
		r.Fatalf("steadq %q lacks %q:\n%s", args, want, got)
	}
}

// put returns the id.
func (r *rig) put(payload string, flags ...string) string {
	return strings.Fields(r.steadq(append([]string{"put", "jobs", "--data", payload}, flags...)...))[1]
}

func (r *rig) putLines(n int) {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, "line %03d\n", i+1)
	}
	cmd := r.command("put", "jobs", "--lines")
	cmd.Stdin = strings.NewReader(lines.String())
	r.ok(cmd.Run())
}

// start runs a command until the test ends.
func (r *rig) start(cmd *exec.Cmd) *exec.Cmd {
	r.ok(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = cmd.Wait()
	})
	return cmd
}

// open starts the dashboard, and goes to the address that it prints.
func (r *rig) open(args ...string) *exec.Cmd {
	cmd := r.command(append([]string{"dash", "--listen", "127.0.0.1:0"}, args...)...)
	output, err := cmd.StdoutPipe()
	r.ok(err)
	r.start(cmd)
	url, err := bufio.NewReader(output).ReadString('\n')
	r.ok(err)
	r.do(chromedp.Navigate(strings.TrimSpace(url)))
	return cmd
}

func (r *rig) do(steps ...chromedp.Action[chromedp.Void]) {
	r.Helper()
	r.ok(chromedp.Do(r.tab, steps...))
}

// until waits for a JavaScript condition, across page loads.
func (r *rig) until(condition string) {
	r.Helper()
	for tick := time.Tick(50 * time.Millisecond); ; <-tick {
		script := `document.readyState === "complete" && Boolean(` + condition + ")"
		holds, err := chromedp.Run(r.tab, chromedp.Evaluate[bool](script))
		if holds {
			return
		} else if r.tab.Err() != nil {
			r.Fatalf("never true: %s (%v)", condition, err)
		}
	}
}

func element(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

func (r *rig) sees(selector, text string) {
	r.Helper()
	r.until(element(selector) + "?.innerText.includes(" + strconv.Quote(text) + ")")
}

func (r *rig) lacks(selector string) {
	r.Helper()
	r.until("!" + element(selector))
}

func (r *rig) click(selector string) {
	r.Helper()
	r.pointAt(selector)
	r.clickHere(1)
}

// pointAt waits until an element is there to be clicked, and moves the pointer to its middle.
func (r *rig) pointAt(selector string) {
	r.Helper()
	r.until(element(selector) + `?.checkVisibility() && (document.querySelector("dialog[open]") || ` +
		`!document.body.matches(".acting"))`)
	r.until("(" + element(selector) + `.scrollIntoView({block: "nearest"}), true)`)
	r.pointer = r.middleOf(selector)
	r.mouse("mouseMoved", 0)
}

func (r *rig) middleOf(selector string) [2]float64 {
	r.Helper()
	script := "(box => [box.x + box.width/2, box.y + box.height/2])(" + element(selector) + ".getBoundingClientRect())"
	middle, err := chromedp.Run(r.tab, chromedp.Evaluate[[2]float64](script))
	r.ok(err)
	return middle
}

// clickHere clicks whatever is under the pointer. The second click of a double click has count 2.
func (r *rig) clickHere(count int64) {
	r.Helper()
	r.mouse("mousePressed", count)
	r.mouse("mouseReleased", count)
}

func (r *rig) mouse(kind input.DispatchMouseEventType, count int64) {
	r.Helper()
	event := input.DispatchMouseEventParams{Type: kind, X: r.pointer[0], Y: r.pointer[1], ClickCount: count}
	if count > 0 {
		event.Button = "left"
	}
	_, err := chromedp.Call(r.tab, input.DispatchMouseEvent, event)
	r.ok(err)
}

// lookAway takes the pointer off the list, which then catches up.
func (r *rig) lookAway() { r.pointAt(".brand") }

func (r *rig) useTheme(name string) {
	r.Helper()
	_, err := chromedp.Call(r.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	r.ok(err)
}

func (r *rig) press(keys string) {
	r.Helper()
	r.do(chromedp.KeyEvent(keys))
}

func (r *rig) screenshot(name string) {
	if *screenshots != "" {
		image, err := chromedp.Run(r.tab, chromedp.FullScreenshot(100))
		r.ok(err)
		r.ok(os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
	}
}
