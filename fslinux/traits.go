package fslinux

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (k kernel) Traits(fd FD) []string {
	filesystem, _ := k.Filesystem(fd) // a failure matches no case
	switch filesystem.Magic {
	case unix.EXT4_SUPER_MAGIC:
		return k.ext4Traits(fd)
	case unix.XFS_SUPER_MAGIC:
		return []string{"xfs"}
	}
	return nil
}

func (k kernel) ext4Traits(fd FD) []string {
	traits := []string{"ext4"}
	device := k.deviceName(fd)
	// jbd2 names a journal after its device, and adds the inode's number if it lies inside the filesystem.
	if _, err := k.Stat(CWD, "/proc/fs/jbd2/"+device+"-8"); err != nil {
		return traits
	}
	traits = append(traits, "internal_journal")
	traits = append(traits, k.ext4Options(device)...)
	return append(traits, ext4Features(fd)...)
}

// ext4Options returns all mount options or none. Unlike mountinfo, this file has those that are defaults.
func (k kernel) ext4Options(device string) []string {
	fd, err := k.Open(CWD, "/proc/fs/ext4/"+device+"/options", ReadOnly)
	if err != nil {
		return nil
	}
	defer func() { _ = k.Close(fd) }()
	var text [2048]byte
	n, err := k.ReadAt(fd, text[:], 0)
	if err != nil || n == len(text) {
		return nil
	}
	return strings.Fields(string(text[:n]))
}

// ext4Features asks EXT4_IOC_GET_TUNE_SB_PARAM, which older kernels lack. Nothing else tells an ordinary
// user what is in the superblock.
func ext4Features(fd FD) []string {
	const fastCommit, inlineData = 0x400, 0x8000
	var params struct {
		_                        [8]uint64
		compatible, incompatible uint32
		_                        [160]byte
	}
	if !ioctl(fd, ioctlRead, 'f', 45, unsafe.Sizeof(params), unsafe.Pointer(&params)) {
		return nil
	}
	features := []string{"readable_features"}
	if params.compatible&fastCommit != 0 {
		features = append(features, "fast_commit")
	}
	if params.incompatible&inlineData != 0 {
		features = append(features, "inline_data")
	}
	return features
}
