package staging

import (
	"encoding/binary"
	"io/fs"

	"golang.org/x/sys/unix"
)

// setACL gives path the mode, and gives user the same permissions as its owner.
func setACL(path string, mode fs.FileMode, user int) error {
	// The layout and the tags are those of Linux's posix_acl_xattr.h and posix_acl.h.
	const (
		version                                 = 2
		owner, namedUser, group, mask, everyone = 0x01, 0x02, 0x04, 0x10, 0x20
		nobody                                  = ^uint32(0)
	)
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	bits := uint16(mode.Perm())
	acl, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{owner, bits >> 6, nobody},
		{namedUser, bits >> 6, uint32(user)},
		{group, bits >> 3 & 7, nobody},
		{mask, bits >> 6, nobody},
		{everyone, bits & 7, nobody},
	})
	if err != nil {
		return err
	}
	return unix.Setxattr(path, "system.posix_acl_access", acl, 0)
}
