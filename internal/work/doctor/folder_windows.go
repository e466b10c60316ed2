package doctor

import (
	"io/fs"

	"golang.org/x/sys/windows"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
)

// access finds nothing, since modes do not show a file's access list.
func access(datadir.Dir, []fs.DirEntry) []Finding { return nil }

func freeSpace(path string) (free uint64, err error) {
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	return free, err
}
