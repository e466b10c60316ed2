package warden

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	watchInterval = 200 * time.Millisecond
	// recountInterval is how long the home goes uncounted while the disk's free space gives no cause.
	recountInterval = 30 * time.Second
	// leastFileSize makes a flood of empty files count too.
	leastFileSize = 512
)

// watch returns when a cap is passed. The kernel's own controllers are not
// open to ordinary users everywhere, and an address-space limit breaks Node.
func (w *warden) watch() Event {
	var disk diskMeter
	for {
		time.Sleep(watchInterval)
		pids, err := processes()
		if err != nil {
			return Event{Ended: "could not be watched: " + err.Error()}
		}
		switch memory, tasks := usage(pids); {
		case tasks > w.Caps.Tasks:
			return Event{Exceeded: Tasks}
		case memory+used("/tmp")+used("/dev/shm") > w.Caps.Memory:
			return Event{Exceeded: Memory}
		case disk.measure(w.Caps.Disk)+unnamedFiles(pids) > w.Caps.Disk:
			return Event{Exceeded: Disk}
		}
	}
}

// processes returns the folders in /proc of all but the warden.
func processes() ([]string, error) {
	entries, err := os.ReadDir("/proc")
	var folders []string
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			folders = append(folders, "/proc/"+entry.Name())
		}
	}
	return folders, err
}

// usage leaves out the pages of files, which the kernel can take back.
func usage(processes []string) (memory int64, tasks int) {
	for _, process := range processes {
		status := readStatus(process)
		// A process whose first thread has ended shows its memory only under the others.
		if _, shown := status["RssAnon"]; !shown {
			if threads, _ := filepath.Glob(process + "/task/*"); len(threads) > 1 {
				status = readStatus(threads[slices.IndexFunc(threads, func(t string) bool { return filepath.Base(t) != filepath.Base(process) })])
			}
		}
		memory += (status["RssAnon"] + status["RssShmem"] + status["VmSwap"] + status["VmPTE"]) << 10
		tasks += int(status["Threads"])
	}
	return memory, tasks
}

func readStatus(process string) map[string]int64 {
	text, _ := os.ReadFile(process + "/status") //nolint:gosec // A process that has just ended uses nothing.
	status := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "RssAnon", "RssShmem", "VmSwap", "VmPTE", "Threads":
			status[name], _ = strconv.ParseInt(strings.Trim(value, " \t\nkB"), 10, 64)
		}
	}
	return status
}

// used returns the bytes in use on the file system of path.
func used(path string) int64 {
	var s unix.Statfs_t
	_ = unix.Statfs(path, &s)                       // The program can unmount nothing.
	return int64(s.Blocks-s.Bfree) * int64(s.Bsize) //nolint:gosec,unconvert // No disk is that large; Bsize differs by architecture.
}

// unnamedFiles returns the size of the files that are open but in no folder.
func unnamedFiles(processes []string) (size int64) {
	seen := map[FileID]bool{}
	for _, process := range processes {
		descriptors, _ := os.ReadDir(process + "/fd") // It may have ended.
		for _, d := range descriptors {
			var s unix.Stat_t
			if unix.Stat(process+"/fd/"+d.Name(), &s) == nil && s.Nlink == 0 && !seen[FileID{s.Dev, s.Ino}] {
				seen[FileID{s.Dev, s.Ino}], size = true, size+s.Blocks*512
			}
		}
	}
	return size
}

// A diskMeter counts the home only when the disk has filled enough for that to matter.
type diskMeter struct {
	counted    time.Time
	home, disk int64 // at that time
}

func (m *diskMeter) measure(limit int64) int64 {
	if disk := used(Home); time.Since(m.counted) > recountInterval || m.home+disk-m.disk > limit {
		m.home, m.disk, m.counted = folderSize(Home, limit, map[uint64]bool{}), disk, time.Now()
	}
	return m.home
}

// folderSize stops counting above limit. What cannot be counted is above it.
func folderSize(folder string, limit int64, seen map[uint64]bool) (size int64) {
	if unix.Access(folder, unix.R_OK|unix.X_OK) != nil {
		_ = unix.Chmod(folder, 0o700) // The program may have closed it.
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		return limit + 1
	}
	for _, entry := range entries {
		var s unix.Stat_t
		path := filepath.Join(folder, entry.Name())
		if err := unix.Lstat(path, &s); errors.Is(err, unix.ENAMETOOLONG) {
			return limit + 1
		} else if err != nil || seen[s.Ino] {
			continue
		}
		if seen[s.Ino], size = true, size+max(s.Blocks*512, leastFileSize); entry.IsDir() {
			size += folderSize(path, limit-size, seen)
		}
		if size > limit {
			break
		}
	}
	return size
}
