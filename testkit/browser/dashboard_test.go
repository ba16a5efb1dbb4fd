package browser

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPauseRequeueAndRemove(t *testing.T) {
	r := newRig(t)
	const markup = `<img src=x onerror="throw 1">`
	dead := r.put(markup, "--max-attempts", "1", "--meta", "tenant=acme")
	r.steadq("work", "jobs", "--until-empty", "--", "sh", "-c", "echo no such image >&2; exit 3")
	delayed, unwanted := r.put("later", "--delay", "1h"), r.put("unwanted")
	r.open("jobs")
	r.sees(".verdict", "No worker")

	r.click("#pause button")
	r.sees(".verdict", "Paused")
	r.prints("paused: true", "stats", "jobs")
	r.click("#pause button")
	r.sees("#toast", "running again")
	r.prints("paused: false", "stats", "jobs")

	r.click("#remove-" + unwanted + " button")
	r.sees("#question", unwanted[24:])
	r.screenshot("question")
	r.press(kb.Escape)
	r.lacks("dialog[open]")
	r.prints("ready", "inspect", "jobs", unwanted)
	r.click("#remove-" + unwanted + " button")
	r.click("#agree")
	r.sees("#toast", "Removed")
	r.lookAway()
	r.sees("#browse", "No job is ready")
	r.prints("ready: 0", "stats", "jobs")
	r.screenshot("empty")

	r.click("#tab-delayed")
	r.click("#requeue-" + delayed + " button")
	r.sees("#toast", "is ready")
	r.lookAway()
	r.sees("#browse", "Nothing is held back")
	r.prints("ready", "inspect", "jobs", delayed)

	r.click("#tab-dead")
	r.sees("#job-"+dead, "exit status 3: no such image")
	r.screenshot("dead")
	r.click("#job-" + dead + " a")
	r.sees("#payload", markup)
	r.sees("#failures", "no such image")
	r.sees("#headers", "acme")
	r.screenshot("job")
	r.click("#requeue-" + dead + " button")
	r.sees("h1", "Ready") // the page follows the job to its new id
	r.sees("#headers", dead)
	r.prints("dead: 0", "stats", "jobs")
	r.click("#heading .danger")
	r.click("#agree")
	r.sees("h1", "is not in this queue")
}

func TestCancelFilterAndStop(t *testing.T) {
	r := newRig(t)
	worker := r.start(r.command("work", "jobs", "--filter", "slow", "--arg", "--",
		"sh", "-c", `[ "$0" = quick ] || exec tail -f /dev/null`))
	slow, quick := r.put("slow"), r.put("quick")
	r.open("jobs")
	r.click("#tab-leased")
	r.until(element("#cancel-" + slow))
	var listed struct {
		ID string `json:"worker_id"`
	}
	r.ok(json.Unmarshal([]byte(r.steadq("workers", "jobs", "--json")), &listed))
	r.until(element("#job-"+slow+" [data-label=Worker]") + "?.innerText.trim() === " + strconv.Quote(listed.ID))
	r.screenshot("active")
	r.click("#cancel-" + slow + " button")
	r.sees("#question", "Stop attempt 1 of")
	r.sees("#decline", "Let it run")
	r.click("#agree")
	r.sees("#toast", "stopped and dead")
	r.prints("dead", "inspect", "jobs", slow)

	r.click("#tab-workers")
	r.click("[name=filter]")
	r.press(kb.End + strings.Repeat(kb.Backspace, len("slow")) + "qui")
	r.put("another")
	r.sees("#tab-ready", "2") // a refresh has come in the middle of the word
	r.press("ck")
	r.screenshot("workers")
	r.click("[value=set-filter]")
	r.sees("#toast", "in force")
	r.prints("quick", "workers", "jobs")
	r.steadq("wait", "jobs", quick)
	r.click("[name=filter]")
	r.press("x" + kb.Backspace) // a box that has been typed in
	r.steadq("set-filter", "jobs", listed.ID, "elsewhere")
	r.until(element("[name=filter]") + `.value === "elsewhere"`)

	r.click("[value=stop]")
	r.click("#agree")
	r.ok(worker.Wait())
	r.lookAway()
	r.sees("#browse", "No worker is running")
}

func TestBrowsingByKeyboardKeepsItsPlace(t *testing.T) {
	r := newRig(t)
	r.putLines(120)
	dash := r.open("jobs")
	r.sees("#pager", "1–50 of 120")
	r.do(chromedp.Focus(chromedp.CSS("#next")))
	r.press(kb.Enter)
	r.sees("#pager", "51–100")
	r.press(kb.Enter) // the link has kept the focus
	r.sees("tbody", "line 120")
	r.lacks("#next[href]")

	// As one event, since press sends the character even when the page has taken the key.
	_, err := chromedp.Call(r.tab, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	r.ok(err)
	r.press("line 0")
	r.until("(scrollTo(0, 300), scrollY === 300)")
	r.put("one more")
	r.sees("#tab-ready", "121")
	r.until(`scrollY === 300 && document.activeElement.value === "line 0"`)
	r.press("7" + kb.Enter)
	r.until(`document.querySelectorAll("tbody tr").length === 10`)
	r.sees("tbody", "line 079")
	r.press(strings.Repeat(kb.Tab, 6) + kb.Enter) // past three buttons and two boxes
	r.sees("#payload", "line 070")

	r.ok(dash.Process.Kill())
	r.sees("#connection", "Offline")
}

func TestFolderOfQueuesReadOnlyOnADarkPhone(t *testing.T) {
	r := newRig(t)
	r.steadq("init", "idle", "--allow-unsupported-fs")
	long := strings.Repeat("long", 60)
	r.put(long, "--group", long)
	r.put("summary", "--after", long)
	r.do(chromedp.EmulateViewport(360, 740))
	r.useTheme("dark")
	r.open(".", "--read-only")
	shows := func(name, selector, text string) {
		r.sees(selector, text)
		r.screenshot("phone-" + name)
		r.until("document.documentElement.scrollWidth <= 360")
		r.lacks("form[method=post]")
	}
	shows("queues", "#queue-1", "Idle")
	r.until(`getComputedStyle(document.body).backgroundColor === "rgb(15, 18, 24)"`)
	r.steadq("init", "added", "--allow-unsupported-fs")
	r.sees("#queue-3", "added")
	r.click("#queue-2 a")
	shows("queue", "#jobs-ready", long[:100])
	r.click("#tab-groups")
	shows("groups", "#groups", "Under way")
	r.click("#groups [data-label^=Waiting] a")
	shows("delayed", "#jobs-delayed", "summary")
	r.click("#jobs-delayed a")
	shows("job", "#headers", long)
}
