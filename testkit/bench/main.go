// Command bench measures SteadQ beside the bare system calls and other queues. Contenders take turns
// on one filesystem, so that the ratios within a row hold even where the figures do not.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

var (
	parent  = flag.String("dir", ".", "a `directory` on the filesystem to measure")
	fsType  = flag.String("fs", "", "measure a new loop image in -dir instead: ext4, ext4-no-journal or xfs (needs root)")
	only    = flag.String("run", "", "only the rows whose names match this `pattern`")
	among   = flag.String("contenders", "", "only the contenders whose names match this `pattern`")
	rounds  = flag.Int("rounds", 3, "samples of each contender")
	sample  = flag.Duration("sample", time.Second, "the length of a timed sample")
	scale   = flag.Float64("scale", 1, "shrink the large rows")
	profile = flag.String("cpuprofile", "", "write a CPU profile to `file`")

	root string // everything is made under it, and nothing is deleted before the end
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics, so that servers and mounts are cleaned up on the way out.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func scratch() string { return must(os.MkdirTemp(root, "")) }

func scaled(n int) int { return max(int(float64(n)**scale), 1) }

// beside returns a program that make has built next to this one.
func beside(name string) string { return filepath.Join(filepath.Dir(must(os.Executable())), name) }

func run(command ...string) string {
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		panic(fmt.Errorf("%s: %w\n%s", command, err, out))
	}
	return string(out)
}

// contender gives one sample each time that it is called.
type contender struct {
	name    string
	measure func() float64
}

// target bounds the ratio of a row's first contender to another.
type target struct {
	against  string
	min, max float64
}

type row struct {
	name, unit string
	contenders func() []contender
	targets    []target
}

func (r row) run() {
	wanted := regexp.MustCompile(*among)
	contenders := slices.DeleteFunc(r.contenders(), func(c contender) bool { return !wanted.MatchString(c.name) })
	if len(contenders) == 0 {
		return
	}
	samples := map[string][]float64{}
	for round := range *rounds {
		for i := range contenders {
			c := contenders[(i+round)%len(contenders)]
			samples[c.name] = append(samples[c.name], c.measure())
		}
	}
	medians := map[string]float64{}
	var figures, verdicts []string
	for _, c := range contenders {
		s := slices.Sorted(slices.Values(samples[c.name]))
		medians[c.name] = s[len(s)/2]
		figures = append(figures, fmt.Sprintf("%s %s ±%.0f%%",
			c.name, number(s[len(s)/2]), 50*(s[len(s)-1]-s[0])/max(s[len(s)/2], 1e-9)))
	}
	for _, t := range r.targets {
		ratio, against := medians[contenders[0].name], ""
		if _, measured := medians[t.against]; t.against != "" && !measured {
			continue
		} else if t.against != "" {
			ratio, against = ratio/medians[t.against], " × "+t.against
		}
		verdict := fmt.Sprintf("%.2f%s", ratio, against)
		if ratio < t.min {
			verdict += fmt.Sprintf(" (**under %g**)", t.min)
		} else if t.max != 0 && ratio > t.max {
			verdict += fmt.Sprintf(" (**over %g**)", t.max)
		}
		verdicts = append(verdicts, verdict)
	}
	fmt.Printf("| %s | %s | %s | %s |\n", r.name, r.unit, strings.Join(figures, ", "), strings.Join(verdicts, ", "))
}

func number(n float64) string {
	if n >= 100 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}

// mountImage leaves the loop device to be freed by the unmount.
func mountImage(dir string) (mountpoint string) {
	image, mountpoint := dir+"/image", dir+"/mount"
	check(os.Mkdir(mountpoint, 0o700))
	run("truncate", "-s", "16G", image)
	switch *fsType {
	case "ext4":
		run("mkfs.ext4", "-q", "-N", "2000000", "-E", "lazy_itable_init=0,lazy_journal_init=0", image)
	case "ext4-no-journal":
		run("mkfs.ext4", "-q", "-N", "2000000", "-E", "lazy_itable_init=0", "-O", "^has_journal", image)
	case "xfs":
		run("mkfs.xfs", "-q", image)
	default:
		panic("-fs is ext4, ext4-no-journal or xfs")
	}
	run("mount", "-o", "loop", image, mountpoint)
	return mountpoint
}

func main() {
	if dir := os.Getenv(racerVariable); dir != "" {
		race(dir)
		return
	}
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		log.Fatal("-run takes a regular expression, and -rounds at least 1")
	}
	root = must(filepath.Abs(must(os.MkdirTemp(*parent, "steadq-bench"))))
	defer os.RemoveAll(root)
	if *fsType != "" {
		root = mountImage(root)
		defer run("umount", "--lazy", root)
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Println("| Row | Unit | Median ± half the range | Ratio |\n| --- | --- | --- | --- |")
	for _, r := range slices.Concat(
		throughputRows(),
		cpuRows(),
		[]row{volatileRow(1), volatileRow(256)},
		featureRows(),
		flowRows(),
		commandRows(),
		[]row{persistentRow()},
		runRows(),
		backlogRows(),
		waitingRows(),
		dashboardRows(),
		scheduleRows(),
		[]row{startRow()},
		[]row{capRow()},
	) {
		if pattern.MatchString(r.name) {
			r.run()
		}
	}
}
