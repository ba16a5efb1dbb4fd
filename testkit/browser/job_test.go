package browser

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestFollowingOneJobFromDeathToItsResult(t *testing.T) {
	r := newRig(t)
	const page = `<script>throw "rendered"</script>`
	old := r.put(page, "--max-attempts", "1", "--content-type", "text/html")
	r.steadq("work", "jobs", "--until-empty", "--", "false")
	r.open("jobs")
	r.sees(".verdict", "Failing")
	r.click("[type=search]")
	r.press(old + kb.Enter)
	r.click("#job-" + old + " a")
	r.sees("h1", "Dead")

	downloads := t.TempDir()
	_, err := chromedp.Call(r.tab, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	r.ok(err)
	r.click("#payload a")

	// Somebody else requeues it, and the open page follows.
	r.steadq("requeue", "jobs", old)
	r.sees("h1", "Ready")
	r.until("!location.search.includes(" + strconv.Quote("job="+old) + ")")

	gate := filepath.Join(r.dir, "gate")
	r.ok(syscall.Mkfifo(gate, 0o600))
	steps, err := os.OpenFile(gate, os.O_RDWR, 0)
	r.ok(err)
	defer steps.Close()
	r.start(r.command("work", "jobs", "--once", "--logs", "--results", "--", "sh", "-c",
		`exec <gate; seq 200 >&2; "$0" progress 0.4 resizing; read x; echo more >&2; read x; echo '{"n":3}'`,
		r.command().Path))
	r.sees("#progress", "40.0% resizing")
	r.sees("#log", "200")
	_, err = steps.WriteString("\n")
	r.ok(err)
	r.sees("#log", "more")
	r.until(element("#log span") + ".getBoundingClientRect().bottom <= " + element("#log pre") +
		".getBoundingClientRect().bottom")
	r.screenshot("log")
	_, err = steps.WriteString("\n")
	r.ok(err)
	r.sees("#result", `"n": 3`)

	if saved, err := os.ReadFile(filepath.Join(downloads, old+".payload")); string(saved) != page {
		t.Errorf("the download is %q: %v", saved, err)
	}
}
