package core_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// A madeUpMachine has real files, but its own /proc, /sys, statfs and clock.
type madeUpMachine struct {
	fslinux.System
	t           *testing.T
	kernelFiles map[string]string
	filesystem  fslinux.Filesystem
	skew        time.Duration
	bootID      string
	watchErr    error
	overwrites  bool
	traits      []string
}

func newMadeUpMachine(t *testing.T) *madeUpMachine {
	return &madeUpMachine{
		System: fslinux.Kernel(), t: t, bootID: "11111111-2222-3333-4444-555555555555",
		filesystem: fslinux.Filesystem{Magic: 0xEF53, Bytes: 1 << 30, FreeBytes: 1 << 29, Inodes: 1000, FreeInodes: 500},
		kernelFiles: map[string]string{
			"/sys/fs/ext4/sdz1/journal_task": "412\n",
			"/proc/self/mountinfo": "1 0 999:1 / / rw - ext4 /dev/sdz1 rw\n2 1 999:2 / /else\\040where rw - " +
				"ext4 /dev/sdz2 rw,nobarrier\n",
			"/proc/self/timens_offsets":             "monotonic 5 0\nboottime 0 0\n",
			"/proc/sys/fs/inotify/max_user_watches": "8192\n",
		},
	}
}

func (m *madeUpMachine) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	if dir == fslinux.CWD {
		text, ok := m.kernelFiles[name]
		if name = filepath.Join(m.t.TempDir(), "file"); ok {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				return 0, err
			}
		}
	}
	return m.System.Open(dir, name, access)
}

func (m *madeUpMachine) RealPath(path string) (string, error) {
	if strings.HasPrefix(path, "/sys/dev/block/") {
		return "/sys/devices/sdz/sdz1", nil
	}
	return m.System.RealPath(path)
}

func (m *madeUpMachine) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	if m.overwrites {
		return m.Replace(fromDir, from, toDir, to)
	}
	return m.System.Rename(fromDir, from, toDir, to)
}

func (m *madeUpMachine) Watch() (fslinux.Watcher, error) {
	if m.watchErr != nil {
		return nil, m.watchErr
	}
	return m.System.Watch()
}

func (m *madeUpMachine) Filesystem(fslinux.FD) (fslinux.Filesystem, error) { return m.filesystem, nil }
func (m *madeUpMachine) Now() time.Time                                    { return m.System.Now().Add(m.skew) }
func (m *madeUpMachine) BootID() (string, error)                           { return m.bootID, nil }
func (m *madeUpMachine) Sync(fslinux.FD) error                             { return nil }

func (m *madeUpMachine) Traits(fslinux.FD) []string { return m.traits }

func TestDoctorShowsTheSequenceAndWhy(t *testing.T) {
	for _, c := range []struct {
		traits, want string
		forced       bool
	}{
		{"xfs", "one-directory (xfs)", false},
		{"xfs", "full (set for this queue)", true},
		{"ext4 internal_journal data=writeback", "full (ext4 shows no data=ordered)", false},
	} {
		machine, dir := newMadeUpMachine(t), t.TempDir()
		machine.traits = strings.Fields(c.traits)
		q, err := core.Init(dir, &core.InitOptions{Shards: 2, System: machine})
		if err != nil {
			t.Fatal(err)
		}
		err = q.Configure(t.Context(), func(config *core.Config) { config.FullBarriers = c.forced })
		diagnoses, _ := core.Doctor(dir, &core.DoctorOptions{System: machine})
		want := core.Diagnosis{Name: "sequence", Value: c.want, OK: true}
		if err := errors.Join(err, q.Close()); err != nil || !slices.Contains(diagnoses, want) {
			t.Errorf("want %q, got %+v, %v", c.want, diagnoses, err)
		}
	}
}

func TestDoctorNamesWhatIsWrongAndWhatToDo(t *testing.T) {
	file := func(name, text string) func(*madeUpMachine) {
		return func(m *madeUpMachine) { m.kernelFiles[name] = text }
	}
	for i, test := range []struct {
		failing, advice string
		code            core.ResultCode
		change          func(*madeUpMachine)
	}{
		{"", "", 0, func(*madeUpMachine) {}},
		{"", "", 0, func(m *madeUpMachine) { clear(m.kernelFiles) }},
		{"", "", 0, func(m *madeUpMachine) { m.filesystem = fslinux.Filesystem{Magic: 0x9123683E} }},
		{"filesystem", "use ext4", 64, func(m *madeUpMachine) { m.filesystem.Magic = 0x6969 }},
		{"rename_noreplace", "OpenZFS 2.2", 64, func(m *madeUpMachine) { m.overwrites = true }},
		{"journal", "tune2fs -j /dev/sdz1", 0, file("/sys/fs/ext4/sdz1/journal_task", "<none>\n")},
		{"barriers", "without nobarrier", 0,
			file("/proc/self/mountinfo", "1 0 999:1 / / rw shared:1 - ext4 /dev/sdz1 rw,nobarrier,discard\n")},
		{"free_space", "grow", 0, func(m *madeUpMachine) { m.filesystem.FreeBytes = 1 << 20 }},
		{"free_inodes", "inode", 0, func(m *madeUpMachine) { m.filesystem.FreeInodes = 10 }},
		{"watermark", "admin reset-clock", 0, func(m *madeUpMachine) { m.skew = -365 * 24 * time.Hour }},
		{"clock_namespace", "one such container", 0, file("/proc/self/timens_offsets", "monotonic 0 0\nboottime 3600 0\n")},
		{"clock_namespace", "one such container", 0,
			file("/proc/self/mountinfo", "9 1 0:5 /id /proc/sys/kernel/random/boot_id ro - tmpfs none rw\n")},
		{"clock_namespace", "one such container", 0,
			func(m *madeUpMachine) { m.bootID = "99999999-2222-3333-4444-555555555555" }},
		{"inotify", "max_user_instances", 0, func(m *madeUpMachine) { m.watchErr = syscall.EMFILE }},
		{"inotify", "max_user_watches", 0, file("/proc/sys/fs/inotify/max_user_watches", "4\n")},
	} {
		t.Run(fmt.Sprint(i, test.failing), func(t *testing.T) {
			machine, dir := newMadeUpMachine(t), t.TempDir()
			q, err := core.Init(dir, &core.InitOptions{Shards: 2, System: machine})
			if err != nil {
				t.Fatal(err)
			}
			defer q.Close()
			test.change(machine)
			diagnoses, err := core.Doctor(dir, &core.DoctorOptions{System: machine})
			if core.Code(err) != test.code {
				t.Errorf("got %v, want code %d", err, test.code)
			}
			failing, advice := "", ""
			for _, d := range diagnoses {
				if advice += d.Advice; !d.OK {
					failing += d.Name
				}
			}
			if failing != test.failing || !strings.Contains(advice, test.advice) {
				t.Errorf("got %+v", diagnoses)
			}
			if left, _ := filepath.Glob(dir + "/tmp/*/*/*"); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}
