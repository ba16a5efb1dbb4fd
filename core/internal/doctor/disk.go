package doctor

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
)

// unknown is the value of a check that /proc or /sys could not answer. It raises no alarm.
const unknown = "unknown"

// kernelFile returns the text of a file in /proc or /sys, or "" if it is not to be had.
func (e *exam) kernelFile(name string) string {
	fd, err := e.sys.Open(fslinux.CWD, name, fslinux.ReadOnly)
	if err != nil {
		return ""
	}
	defer e.sys.Close(fd)
	var text []byte
	for buf := make([]byte, 64<<10); ; {
		n, err := e.sys.ReadAt(fd, buf, int64(len(text)))
		if err != nil || n == 0 {
			return strings.TrimSpace(string(text))
		}
		text = append(text, buf[:n]...)
	}
}

// mount is a line of /proc/self/mountinfo; see proc_pid_mountinfo(5).
type mount struct {
	device, point string
	options       []string // of the filesystem
}

func (e *exam) mounts() (mounts []mount) {
	for line := range strings.Lines(e.kernelFile("/proc/self/mountinfo")) {
		if fields := strings.Fields(line); len(fields) >= 9 {
			mounts = append(mounts, mount{fields[2], fields[4], strings.Split(fields[len(fields)-1], ",")})
		}
	}
	return mounts
}

func deviceNumber(info fslinux.Info) string {
	return fmt.Sprintf("%d:%d", unix.Major(info.Device), unix.Minor(info.Device))
}

func (e *exam) journal(filesystem fslinux.Filesystem, root fslinux.Info) {
	if name, _ := queuedir.Classify(filesystem.Magic); name != "ext4" {
		e.pass("journal", "does not apply") // the others cannot be made without one, or need none
		return
	}
	link, _ := e.sys.RealPath("/sys/dev/block/" + deviceNumber(root))
	device := path.Base(link)
	switch e.kernelFile("/sys/fs/ext4/" + device + "/journal_task") {
	case "":
		e.pass("journal", unknown)
	case "<none>":
		e.judge("journal", "none", e.settings.Volatile,
			"a power cut can leave a job in lost+found, so run `e2fsck -f` after one; "+
				"to add a journal, unmount and run `tune2fs -j /dev/"+device+"`")
	default:
		e.pass("journal", "present")
	}
}

// The options with which ext4, XFS, btrfs, f2fs and overlayfs answer an fsync before the disk has.
var unsafeOptions = []string{"nobarrier", "barrier=0", "fsync_mode=nobarrier", "volatile", "fsync=volatile"}

func (e *exam) barriers(mounts []mount, root fslinux.Info) {
	own, found := e.ownMount(mounts, root)
	if !found {
		e.pass("barriers", unknown)
	} else if i := slices.IndexFunc(own.options, func(option string) bool {
		return slices.Contains(unsafeOptions,
			option)
	}); i >= 0 {
		e.judge("barriers", "disabled by "+own.options[i], e.settings.Volatile,
			"a power cut can lose committed jobs; mount the filesystem without "+own.options[i])
	} else {
		e.pass("barriers", "not disabled by a mount option")
	}
}

// sequence raises no alarm: the full one is only slower.
func (e *exam) sequence() {
	if e.settings.Volatile {
		e.pass("sequence", "none (the queue is volatile)")
		return
	}
	sequence, reason := e.disk.Sequence()
	e.pass("sequence", sequence.Name+" ("+reason+")")
}

// ownMount goes by the device, or else by the longest mount point above the directory: a btrfs
// subvolume has a device number that no mount shows.
func (e *exam) ownMount(mounts []mount, root fslinux.Info) (own mount, found bool) {
	dir, _ := e.sys.RealPath(e.disk.Root)
	dir = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	for _, m := range mounts {
		if m.device == deviceNumber(root) {
			return m, true
		}
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(m.point, "/")+"/") && len(m.point) >= len(own.point) {
			own, found = m, true
		}
	}
	return own, found
}

func (e *exam) space(info fslinux.Filesystem) {
	// Space is low when it is both a small share of the whole and little in itself.
	const share, plentyOfBytes, plentyOfInodes = 20, 10 << 30, 1_000_000
	const remedy = "put exits 4 when there is none; " +
		"run consumers, `steadq purge` what is done with, or grow the filesystem"
	if info.Bytes == 0 {
		e.pass("free_space", "not counted")
	} else {
		e.judge("free_space", fmt.Sprintf("%d of %d MiB", info.FreeBytes>>20, info.Bytes>>20),
			info.FreeBytes > min(info.Bytes/share, plentyOfBytes), remedy)
	}
	if info.Inodes == 0 {
		e.pass("free_inodes", "not counted")
	} else {
		e.judge("free_inodes", fmt.Sprintf("%d of %d", info.FreeInodes, info.Inodes),
			info.FreeInodes > min(info.Inodes/share, plentyOfInodes), "each job and receipt takes an inode, and "+remedy)
	}
}
