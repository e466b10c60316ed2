package sandbox

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/program"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
)

// Share checks a folder that an operator has chosen, and notes where it leads.
func (r *Runner) Share(path string, writable bool) (program.Folder, error) {
	f := program.Folder{Path: filepath.Clean(path), Writable: writable}
	refuse := func(why string) (program.Folder, error) {
		return f, fault.New(fault.Invalid, "%.200q cannot be shared: it %s.", path, why).Then("Choose another folder.")
	}
	if !filepath.IsAbs(path) {
		return refuse("is not an absolute path")
	}
	f.Real, _ = filepath.EvalSymlinks(f.Path) // Stat then fails too.
	switch info, err := os.Stat(f.Real); {
	case err != nil || !info.IsDir():
		return refuse("is no folder on the machine where Toolwicket runs")
	case r.touchesData(f.Real):
		return refuse("is, contains or lies within Toolwicket's data folder")
	case reserved(inside(f.Path)) || reserved(inside(f.Real)):
		return refuse("belongs to the system")
	}
	return f, nil
}

// recheck refuses a folder that has become another since it was chosen.
func (r *Runner) recheck(chosen program.Folder) error {
	now, err := r.Share(chosen.Path, chosen.Writable)
	if err == nil && now != chosen {
		return fault.New(fault.Invalid, "The shared folder %.200q leads elsewhere than when it was chosen.", chosen.Path).
			Then("If that is meant, an operator must share it again.")
	}
	return err
}

// expect has the warden confirm that what is mounted at a path is the folder that was checked.
func (l *launch) expect(inside, folder string) (err error) {
	if l.plan.Mounts == nil {
		l.plan.Mounts = map[string]warden.FileID{}
	}
	l.plan.Mounts[inside], err = identify(folder)
	return err
}

// ProposeFolders returns the folders that a program's arguments name and that could be shared.
func (r *Runner) ProposeFolders(p *program.Program) []string {
	var proposed []string
	for _, path := range p.Paths() {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			path = filepath.Dir(path)
		}
		if f, err := r.Share(path, false); err == nil && !slices.Contains(proposed, f.Path) {
			proposed = append(proposed, f.Path)
		}
	}
	return proposed
}

// reserved reports whether a path inside is the kernel's or the sandbox's own.
func reserved(path string) bool {
	return slices.Contains([]string{"/", "/tmp", "/etc", "/usr", "/run", "/var/run"}, path) ||
		slices.ContainsFunc([]string{"/proc", "/sys", "/dev", warden.Root}, func(folder string) bool { return within(path, folder) })
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

// touchesData compares files, not names, which may differ in case or by a mount.
func (r *Runner) touchesData(resolved string) bool {
	data, err := filepath.EvalSymlinks(r.Data)
	return err != nil || datadir.LiesIn(resolved, data) || datadir.LiesIn(data, resolved)
}

// inside returns a host path as a sandbox has it: the same, but that C:\a becomes /c/a.
func inside(path string) string {
	if drive := filepath.VolumeName(path); len(drive) == 2 {
		return "/" + strings.ToLower(drive[:1]) + filepath.ToSlash(path[2:])
	}
	return path
}

// place returns where a program finds a shared folder: a container's entry may ask for another path.
func place(f program.Folder, c *program.Container) program.Mount {
	m := program.Mount{Source: f.Real, Target: inside(f.Path), ReadOnly: !f.Writable}
	if c != nil {
		if i := slices.IndexFunc(c.Mounts, func(m program.Mount) bool { return filepath.Clean(m.Source) == f.Path }); i >= 0 {
			m.Target, m.ReadOnly = path.Clean(c.Mounts[i].Target), m.ReadOnly || c.Mounts[i].ReadOnly
		}
	}
	return m
}

// Places returns the paths at which a program finds its shared folders.
func Places(p *program.Program) (paths []string) {
	c, _ := p.Container() // An entry that cannot be read is never started.
	for _, f := range p.Folders {
		paths = append(paths, place(f, c).Target)
	}
	return paths
}

// outerFirst orders folders so that none is mounted over another.
func outerFirst(folders []program.Folder) []program.Folder {
	return slices.SortedFunc(slices.Values(folders), func(a, b program.Folder) int { return cmp.Compare(a.Path, b.Path) })
}
