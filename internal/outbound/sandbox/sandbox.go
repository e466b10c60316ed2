// Package sandbox runs a local server where it can reach only what it was given.
//
// A program sees the system's and its runtime's files, read-only, a home of its
// own and the folders shared with it. Its network is the hosts listed for it,
// through the outbound guard. Nothing that it starts outlives it or Toolwicket.
// Bubblewrap or a container engine makes the walls; inside either, the same
// [warden] does the rest. Without one of them, nothing runs.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/core/program"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/outbound/egress"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
)

// The kinds of sandbox.
const (
	Bubblewrap = "bubblewrap"
	Podman     = "podman"
	Docker     = "docker"
)

// Missing is the code for a machine on which no sandbox can be made.
const Missing fault.Code = "no_sandbox"

// Options are an operator's choices. The zero value suits most machines.
type Options struct {
	// Kind is the only kind to use. By default it is the first that is installed.
	Kind string
	// NodeImage and PythonImage are where a container engine runs commands.
	NodeImage, PythonImage string
}

// Config is what a [Runner] works with.
type Config struct {
	Options

	// Data is the data folder, which no sandbox is shown. Homes are kept within it.
	Data  string
	Guard *egress.Guard
	// CAFile names roots that programs should trust besides the system's.
	CAFile string
}

// A Runner starts programs, and keeps their homes.
type Runner struct {
	Config

	files   *ownFiles
	life    context.Context //nolint:containedctx // The runner's own lifetime.
	end     context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	homes map[string]*Home // the lasting ones, by key
}

// New returns a runner, and clears what an earlier one left unfinished.
func New(c Config) (*Runner, error) {
	if !slices.Contains([]string{"", Bubblewrap, Podman, Docker}, c.Kind) {
		return nil, fault.New(fault.Invalid, "%q is no kind of sandbox.", c.Kind).Then("Give bubblewrap, podman or docker.")
	}
	r := &Runner{Config: c, homes: map[string]*Home{}}
	r.files = &ownFiles{folder: r.path("etc"), caFile: c.CAFile}
	r.life, r.end = context.WithCancel(context.Background())
	return r, errors.Join(erase(r.path(scratchFolder)), r.findHomes())
}

func (r *Runner) path(elements ...string) string {
	return filepath.Join(r.Data, "local", filepath.Join(elements...))
}

// Close ends every sandbox at once, and waits until they are gone.
func (r *Runner) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.running.Wait()
}

// A Spec is one run of a program.
type Spec struct {
	Program *program.Program
	Home    *Home
	Limits  *settings.Settings
	// Allowlist returns the outbound allowlist, which a private host must be on too.
	Allowlist func() *hostlist.List
	// Record gets what the program prints and is refused.
	Record *Record
}

// A launch is a sandbox in the making.
type launch struct {
	Spec

	plan warden.Plan
	// own maps paths inside to the runner's own files.
	own map[string]string
	// env is what the program's own environment is added to.
	env map[string]string
	// overStdio is set by a back end that can pass on no further descriptors.
	overStdio bool
	// remove, if set, ends a sandbox that killing its command would not.
	remove func()
}

// A backend makes the walls around a warden.
type backend interface {
	// command completes the launch, and returns the command that starts the warden.
	command(ctx context.Context, l *launch) (*exec.Cmd, error)
}

// KindFor returns the kind of sandbox that a program would get, or says what to install.
func (r *Runner) KindFor(p *program.Program) (string, error) {
	kind, _, err := r.backend(p)
	return kind, err
}

func (r *Runner) backend(p *program.Program) (kind string, b backend, err error) {
	image, err := p.Container()
	if err != nil {
		return "", nil, err
	}
	if runtime.GOOS == "linux" && image == nil && cmp.Or(r.Kind, Bubblewrap) == Bubblewrap {
		if path, err := exec.LookPath("bwrap"); err == nil {
			return Bubblewrap, &bubblewrap{path, r}, nil
		}
	}
	for _, kind := range []string{Podman, Docker} {
		if path, err := exec.LookPath(kind); err == nil && cmp.Or(r.Kind, kind) == kind {
			return kind, &engine{path, kind == Podman, r}, nil
		}
	}
	missing := fault.New(Missing, "A local server runs only in a sandbox, and this machine has none for it.")
	switch {
	case r.Kind != "":
		return "", nil, missing.Then("Install %s, or start Toolwicket without --sandbox.", r.Kind)
	case runtime.GOOS == "linux" && image == nil:
		return "", nil, missing.Then("Install bubblewrap (apt install bubblewrap), Podman or Docker where Toolwicket runs.")
	}
	return "", nil, missing.Then("Install Podman or Docker where Toolwicket runs.")
}

// Start starts a program once no other uses its home. ctx bounds only that.
func (r *Runner) Start(ctx context.Context, spec Spec) (_ *Process, err error) {
	_, b, err := r.backend(spec.Program)
	if err != nil {
		return nil, err
	}
	leave, err := spec.Home.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			leave()
		}
	}()
	l, err := r.prepare(spec)
	if err != nil {
		return nil, err
	}
	cmd, err := b.command(ctx, l)
	if err != nil {
		return nil, err
	}
	maps.Copy(l.env, spec.Program.RevealEnv())
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		l.plan.Env = append(l.plan.Env, name+"="+l.env[name])
	}
	return r.run(cmd, l, leave)
}

func (r *Runner) prepare(spec Spec) (l *launch, err error) {
	p, limits := spec.Program, spec.Limits
	l = &launch{Spec: spec, env: map[string]string{"HOME": warden.Home, "TMPDIR": "/tmp", "LANG": "C.UTF-8"}, plan: warden.Plan{
		Dir: warden.Home, Caps: warden.Caps{Memory: limits.LocalMemory, Disk: limits.LocalDisk, Tasks: limits.LocalProcesses},
	}}
	for _, f := range p.Folders {
		if err := r.recheck(f); err != nil {
			return nil, err
		}
	}
	if l.plan.Routes, err = routes(p.Hosts); err != nil {
		return nil, err
	}
	maps.Copy(l.env, findRegistry(p).env)
	if err := r.files.add(l); err != nil {
		return nil, err
	}
	return l, os.MkdirAll(spec.Home.path, 0o700)
}
