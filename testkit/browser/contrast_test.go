package browser

import (
	_ "embed"
	"testing"

	"github.com/chromedp/chromedp"
)

//go:embed faint.js
var findFaintText string

func TestAllTextMeetsWCAGAAInBothThemes(t *testing.T) {
	r := newRig(t)
	dead := r.kill("no such image", "one", "two")
	r.put("one, later", "--delay", "1h")
	r.put("one, now")
	r.steadq("drain", "jobs")
	dash := r.open(".")
	legible := func(selector, text string) {
		t.Helper()
		r.sees(selector, text)
		for _, theme := range []string{"dark", "light"} {
			r.useTheme(theme)
			faint, err := chromedp.Run(r.tab, chromedp.Evaluate[[]string](findFaintText))
			if r.ok(err); len(faint) > 0 {
				t.Errorf("%s, %s: %q", selector, theme, faint)
			}
		}
	}
	legible("#queue-1", "jobs")
	r.click("#queue-1 a")
	r.click("#tab-dead")
	legible("#causes", "no such image")
	r.click("[type=search]")
	r.press("o\r")
	legible("#jobs-all", "later")
	r.click("#remove-" + dead[0] + " button")
	legible("dialog", "Delete")
	r.click("#agree")
	legible("#toast", "Removed")
	r.click("#job-" + dead[1] + " a")
	legible("#failures", "no such image")
	r.ok(dash.Process.Kill())
	legible("#connection", "Offline")
}
