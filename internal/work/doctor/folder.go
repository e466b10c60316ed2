package doctor

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
)

const (
	// Below leastFree, a full spool would not fit.
	leastFree = 256 << 20
	lowFree   = 1 << 30
	// spoolLate is far above the quarter second between drains.
	spoolLate = 30 * time.Second
)

// Folder examines a data folder, its disk and its spool.
func Folder(dir datadir.Dir, serving bool) []Finding {
	switch entries, err := os.ReadDir(string(dir)); {
	case errors.Is(err, fs.ErrNotExist):
		return []Finding{folderCheck.Found(Warning, "There is no data folder at %s.", dir).Then("The first start makes it. Name another with --data or TOOLWICKET_DATA.")}
	case err != nil:
		return []Finding{folderCheck.Found(Problem, "The data folder cannot be read: %v.", err).Then("Run this as the user that Toolwicket runs as, or name another folder with --data.")}
	default:
		return append(access(dir, entries), disk(dir), spool(dir, serving))
	}
}

func disk(dir datadir.Dir) Finding {
	free, err := freeSpace(string(dir))
	if err != nil {
		return diskCheck.Found(Warning, "The free space at %s is unknown: %v.", dir, err).Then("Check that it is mounted.")
	}
	return judgeSpace(free)
}

func judgeSpace(free uint64) Finding {
	f := diskCheck.Found(OK, "%s are free on the data folder's disk.", humanize.IBytes(free))
	switch {
	case free < leastFree:
		f.Level = Problem
	case free < lowFree:
		f.Level = Warning
	default:
		return f
	}
	return f.Then("Make room: once it is full, calls are refused. A shorter audit-retention stops the store's growth.")
}

// spool reads the files and not a node's count, so it works whatever state that is in.
func spool(dir datadir.Dir, serving bool) Finding {
	files, _ := os.ReadDir(dir.Path(datadir.Spool)) // Its mode is another check's.
	size, oldest := uint64(0), time.Now()
	for _, file := range files {
		if info, err := file.Info(); err == nil { // It may have been drained just now.
			if size += uint64(info.Size()); info.ModTime().Before(oldest) { //nolint:gosec // No size is negative.
				oldest = info.ModTime()
			}
		}
	}
	const waiting = "%s of audit entries have waited in the spool since %s."
	switch {
	case size > 0 && !serving:
		return spoolCheck.Found(Warning, waiting, humanize.IBytes(size), date(oldest)).Then("Start Toolwicket on this folder, which stores them. They exist nowhere else.")
	case size > 0 && time.Since(oldest) > spoolLate:
		return spoolCheck.Found(Problem, waiting, humanize.IBytes(size), date(oldest)).Then("The log says why the database does not take them. Once the spool is full, calls are refused.")
	}
	return spoolCheck.Found(OK, "No audit entries are held up.")
}
