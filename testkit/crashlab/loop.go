package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// loop is a loop device of our own. The kernel detaches it once it is neither open nor mounted,
// however this process ends.
type loop struct{ *os.File }

func attachLoop(path string) (loop, error) {
	// os.Open would register the file with the poller, which is a request to the FUSE server.
	backing, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return loop{}, fmt.Errorf("open %s: %w", path, err)
	}
	defer func() { _ = unix.Close(backing) }()
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return loop{}, err
	}
	defer control.Close()

	config := unix.LoopConfig{Fd: uint32(backing), Size: blockSize, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return loop{}, fmt.Errorf("find a free loop device: %w", err)
		}
		device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
		if err != nil {
			return loop{}, err
		}
		err = unix.IoctlLoopConfigure(int(device.Fd()), &config)
		if err == nil {
			return loop{device}, nil
		}
		device.Close()
		if !errors.Is(err, unix.EBUSY) { // busy: another process took it first
			return loop{}, fmt.Errorf("attach %s: %w", device.Name(), err)
		}
	}
}

// mounted runs use while the device's filesystem is mounted on dir.
func (l loop) mounted(p profile, dir string, use func() error) error {
	if err := unix.Mount(l.Name(), dir, p.fstype, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, p.options); err != nil {
		return fmt.Errorf("mount %s as %s: %w", l.Name(), p.fstype, err)
	}
	err := use()
	if stuck := unix.Unmount(dir, 0); stuck != nil {
		return errors.Join(err, fmt.Errorf("%w: %w", errStillMounted, stuck))
	}
	// The image is about to change underneath, so the device must forget the blocks that it has read.
	return errors.Join(err, os.NewSyscallError("BLKFLSBUF", unix.IoctlSetInt(int(l.Fd()), unix.BLKFLSBUF, 0)))
}

// errStillMounted ends a run, since the image cannot be rebuilt under a live filesystem.
var errStillMounted = errors.New("cannot unmount (is a descriptor left open?)")
