package host

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"
)

// FarEnd returns the socket at the other end of an IPv4 loopback connection.
// It asks sock_diag(7), as reading /proc/net/tcp takes milliseconds.
func FarEnd(conn net.Conn) (Inode, error) {
	const (
		requestBytes = unix.SizeofNlMsghdr + 56 // struct inet_diag_req_v2
		inodeAt      = unix.SizeofNlMsghdr + 68 // in struct inet_diag_msg
	)
	far, near := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	request := make([]byte, requestBytes)
	binary.NativeEndian.PutUint32(request, requestBytes)
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.BigEndian.PutUint16(body[8:], uint16(far.Port))
	binary.BigEndian.PutUint16(body[10:], uint16(near.Port))
	copy(body[12:], far.IP.To4())
	copy(body[28:], near.IP.To4())
	binary.NativeEndian.PutUint64(body[48:], ^uint64(0)) // any cookie

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer kernel.Close()
	if _, err := kernel.Write(request); err != nil {
		return 0, err
	}
	reply := make([]byte, 1024)
	if _, err := kernel.Read(reply); err != nil {
		return 0, err
	}
	if binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, errors.New("the kernel knows no such socket")
	}
	return Inode(binary.NativeEndian.Uint32(reply[inodeAt:])), nil
}

// ForbidWrites makes a process's every write to a file fail, or work again.
func ForbidWrites(pid int, forbid bool) error {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if forbid {
		limit.Cur = 0
	}
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}

// SmallDisk makes a tmpfs, which takes root. It is mounted nowhere, so it can't
// outlive this process: it is reached by the file's name until that is closed.
func SmallDisk(sizeBytes int) (*os.File, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(config) //nolint:errcheck // nothing was written
	if err := cmp.Or(unix.FsconfigSetString(config, "size", strconv.Itoa(sizeBytes)), unix.FsconfigCreate(config)); err != nil {
		return nil, err
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(root), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), root)), nil
}

// Tether makes a command end with this process, however that ends.
func Tether(cmd *exec.Cmd) { cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL} }
