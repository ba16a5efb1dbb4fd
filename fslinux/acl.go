package fslinux

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"
)

// Grant writes the ACL as linux/posix_acl_xattr.h lays it out: a version, and then entries in the order of
// their tags.
func (kernel) Grant(fd FD, uid int, perm Perm) error {
	const version, noID = 2, math.MaxUint32
	const owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
	type entry struct {
		Tag, Perm uint16
		ID        uint32
	}
	bits := uint16(perm >> 6 & 7)
	acl, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{owner, bits, noID}, {user, bits, uint32(uid)}, {group, 0, noID}, {mask, bits, noID}, {others, 0, noID},
	})
	if err != nil {
		return err
	}
	return uninterrupted(func() error { return unix.Fsetxattr(int(fd), "system.posix_acl_access", acl, 0) })
}
