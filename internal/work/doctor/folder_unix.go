//go:build unix

package doctor

import (
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
)

// private are the files that give their reader secrets, or the audit log.
var private = []string{datadir.Key, datadir.OperatorToken, datadir.Database, datadir.Spool}

// access examines who may use the folder and what is in it.
func access(dir datadir.Dir, entries []fs.DirEntry) []Finding {
	folder, err := os.Stat(string(dir))
	if err != nil {
		return []Finding{folderCheck.Failed(err).Then("Check the folder.")}
	}
	found := []Finding{folderCheck.Found(OK, "The secrets in %s are its owner's alone.", dir)}
	if folder.Mode()&0o022 != 0 {
		found = append(found, folderCheck.Found(exposure(folder.Mode()&0o022), "Other users may replace the files in %s.", dir).Then("Run: chmod 700 %s", quote(string(dir))))
	}
	if err := unix.Access(string(dir), unix.W_OK); err != nil {
		found = append(found, folderCheck.Found(Problem, "%s cannot be written: %v.", dir, err).Then("Run Toolwicket as its owner, on a disk that is mounted for writing."))
	}
	for _, entry := range entries {
		path := dir.Path(entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil: // SQLite's journals come and go.
		case owner(info) != owner(folder) && owner(folder) != 0 && entry.Name() != "lost+found":
			found = append(found, folderCheck.Found(Problem, "%s belongs to another user than its folder does, as after a start by root.", path).
				Then("Run: chown -R %d %s", owner(folder), quote(path)))
		case slices.Contains(private, entry.Name()) && info.Mode()&0o077 != 0 && folder.Mode()&0o011 != 0:
			found = append(found, folderCheck.Found(exposure(info.Mode()), "Other users have access to %s.", path).Then("Run: chmod go= %s", quote(path)))
		}
	}
	return found
}

// exposure is a warning where only a group has access, which may have no other member.
func exposure(mode fs.FileMode) string {
	if mode&0o007 == 0 {
		return Warning
	}
	return Problem
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

func quote(path string) string {
	if quoted, err := syntax.Quote(path, syntax.LangPOSIX); err == nil {
		return quoted
	}
	return "PATH"
}

func freeSpace(path string) (uint64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(path, &disk)
	return uint64(disk.Bavail) * uint64(disk.Bsize), err //nolint:gosec,unconvert // Their types differ between systems.
}
