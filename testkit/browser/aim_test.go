package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// kill makes a dead job for each payload.
func (r *rig) kill(why string, payloads ...string) (ids []string) {
	for _, payload := range payloads {
		ids = append(ids, r.put(payload, "--max-attempts", "1"))
	}
	r.steadq("work", "jobs", "--until-empty", "--", "sh", "-c", `echo "$0" >&2; exit 3`, why)
	return ids
}

func (r *rig) settled() { r.lacks("body.acting") }

func TestADoubleClickActsOnce(t *testing.T) {
	r := newRig(t)
	dead := r.kill("no", "a", "b", "c", "d")
	r.open("jobs")

	// The second click comes when the page has changed, which is the worst moment.
	r.click("#pause button")
	r.sees("#pause", "Resume")
	r.clickHere(2)
	r.settled()
	r.prints("paused: true", "stats", "jobs")

	r.click("#tab-dead")
	r.click("#requeue-" + dead[0] + " button")
	r.sees("#toast", "is ready")
	r.clickHere(2)
	r.settled()
	r.clickHere(1) // and one that comes too late to count as double
	r.settled()
	r.prints("dead: 3", "stats", "jobs")

	r.click("#remove-" + dead[1] + " button")
	r.pointAt("#agree")
	r.clickHere(2)
	r.sees("dialog[open]", dead[1][24:])
	r.click("#agree")
	r.sees("#toast", "Removed")
	r.pointer = r.middleOf("#requeue-" + dead[2] + " button") // as if the dialog had been over it
	r.clickHere(2)
	r.settled()
	r.prints("dead: 2", "stats", "jobs")
}

func TestRowsStayUnderThePointer(t *testing.T) {
	r := newRig(t)
	first, second := r.put("first"), r.put("second")
	r.open("jobs")
	button := "#remove-" + second + " button"
	r.pointAt(button)

	// A row goes, one comes before it, and a notice appears above.
	r.steadq("remove", "jobs", first)
	urgent := r.put("urgent", "--priority", "-1")
	r.steadq("drain", "jobs")
	r.sees("#notices", "refuses new jobs")
	r.sees("#held", "keep their places")
	r.until(element("#job-" + first + ".gone button:disabled"))
	r.screenshot("held")
	if now := r.middleOf(button); now != r.pointer {
		t.Errorf("the button has moved from %v to %v", r.pointer, now)
	}

	r.lookAway()
	r.until(element("#job-" + urgent))
	r.lacks("#job-" + first)
}

func TestMendingByCauseAndBySelection(t *testing.T) {
	r := newRig(t)
	r.kill("connection refused", "one", "two", "three")
	bad := r.kill("bad input", "four", "five", "six")
	r.open("jobs")
	r.click("#tab-dead")
	r.sees("#causes", "connection refused")
	r.screenshot("causes")
	r.click("#causes li:last-child a")
	r.sees("#narrowed", "connection refused")
	r.click("[value=requeue-all]")
	r.sees("#question", "Requeue 3 jobs")
	r.click("#agree")
	r.sees("#toast", "Requeued 3 jobs")

	r.click("[type=search]")
	r.press("BAD INPUT" + kb.Enter)
	r.sees("#jobs-all", "six")
	r.click("#pick-all")
	r.click("#job-" + bad[1] + " input")
	r.screenshot("selection")
	r.click("#selection [value=remove]")
	r.sees("#question", "Delete 2 jobs")
	r.click("#agree")
	r.sees("#toast", "Removed 2 jobs")
	r.prints("dead", "inspect", "jobs", bad[1])
	r.prints("ready: 3", "stats", "jobs")
}
