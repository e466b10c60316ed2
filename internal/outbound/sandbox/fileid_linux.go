package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
)

// identify returns the identity of the folder at a path that holds no symlink.
func identify(path string) (warden.FileID, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return warden.FileID{}, err
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing was written.
	if opened, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); err != nil || opened != path {
		return warden.FileID{}, fmt.Errorf("%s was replaced while it was being shared", path)
	}
	var s unix.Stat_t
	err = unix.Fstat(fd, &s)
	return warden.FileID{Device: s.Dev, Inode: s.Ino}, err
}
