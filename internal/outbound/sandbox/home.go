package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

const (
	homesFolder   = "homes"
	scratchFolder = "scratch"
)

// A Home is the private folder of one program at a time.
type Home struct {
	runner *Runner
	path   string
	inUse  chan struct{} // holds a token while a program runs
	// life ends when the home is given up, and takes its program along.
	life context.Context //nolint:containedctx // The home's own lifetime.
	end  context.CancelFunc
	// stray is set for a home from an earlier run, until its key is seen to be wanted.
	stray bool
}

func (r *Runner) newHome(path string) *Home {
	h := &Home{runner: r, path: path, inUse: make(chan struct{}, 1)}
	h.life, h.end = context.WithCancel(r.life)
	return h
}

// Home returns the lasting home with a key.
func (r *Runner) Home(key string) *Home {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.homes[key] == nil {
		r.homes[key] = r.newHome(r.path(homesFolder, key))
	}
	return r.homes[key]
}

// Scratch returns an empty home, which the caller must discard.
func (r *Runner) Scratch() *Home { return r.newHome(r.path(scratchFolder, rand.Text())) }

func (r *Runner) findHomes() error {
	entries, err := os.ReadDir(r.path(homesFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		r.Home(entry.Name()).stray = true
	}
	return err
}

// Sweep discards the lasting homes that were wanted and no longer are. It leaves
// the others, so that one start with the wrong database erases nothing.
func (r *Runner) Sweep(wanted func(key string) bool) error {
	var unwanted []*Home
	r.mu.Lock()
	for key, h := range r.homes {
		if wanted(key) {
			h.stray = false
		} else if !h.stray {
			unwanted = append(unwanted, h)
		}
	}
	r.mu.Unlock()
	var errs []error
	for _, h := range unwanted {
		errs = append(errs, h.Discard())
		r.mu.Lock()
		delete(r.homes, filepath.Base(h.path))
		r.mu.Unlock()
	}
	return errors.Join(errs...)
}

var errClosing = fault.New(fault.Unavailable, "The local server was not started, because it is being removed or Toolwicket is stopping.").Then("Try again.")

// enter waits until the home is free. The runner does not close before leave is called.
func (h *Home) enter(ctx context.Context) (leave func(), err error) {
	select {
	case h.inUse <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	r := h.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if h.life.Err() != nil {
		<-h.inUse
		return nil, errClosing
	}
	r.running.Add(1)
	return func() { <-h.inUse; r.running.Done() }, nil
}

// Discard ends the home's program, and erases the home.
func (h *Home) Discard() error {
	h.end()
	h.inUse <- struct{}{}
	defer func() { <-h.inUse }()
	return erase(h.path)
}

// KeepAs hands what a program has downloaded to the lasting home with a key,
// unless that has been used already.
func (h *Home) KeepAs(key string) {
	to := h.runner.Home(key).path
	if os.MkdirAll(filepath.Dir(to), 0o700) == nil {
		_ = os.Rename(h.path, to) // The program then starts afresh.
	}
}

// erase removes a folder, even where a program has made parts of it read-only.
func erase(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // It is a folder, and no program is running in it.
		}
		return nil
	})
	return os.RemoveAll(folder)
}
