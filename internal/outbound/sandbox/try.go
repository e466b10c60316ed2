package sandbox

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// Try reports why a kind of sandbox, though installed, does not work for this process.
func (r *Runner) Try(ctx context.Context, kind string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	cmd := (&engine{kind, kind == Podman, r}).run(ctx, "info")
	next := "Check that " + kind + " runs, and works for Toolwicket's user."
	if kind == Bubblewrap {
		// It starts only itself, so any system has the program.
		path, _ := exec.LookPath("bwrap")
		cmd = exec.CommandContext(ctx, "bwrap", slices.Concat([]string{"--ro-bind", "/", "/"}, walls, []string{path, "--version"})...) //nolint:gosec // Constants.
		cmd.Env = []string{}
		next = "Let Toolwicket's user make user namespaces and mount /proc in them, or start it with --sandbox podman."
	}
	var complaint strings.Builder
	cmd.Stderr, cmd.WaitDelay = &complaint, time.Second
	if err := cmd.Run(); err != nil {
		return fault.New(Missing, "A sandbox cannot be made with %s: %.300q.", kind, cmp.Or(strings.TrimSpace(complaint.String()), err.Error())).Then("%s", next)
	}
	return nil
}
