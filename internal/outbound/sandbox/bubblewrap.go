package sandbox

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
)

// bubblewrap makes a sandbox of Linux namespaces, around the host's own runtimes.
type bubblewrap struct {
	path   string
	runner *Runner
}

// systemFiles are what programs need of the system, and hold nothing private.
var systemFiles = []string{
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
	"/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/include",
	"/bin", "/sbin", "/lib", "/lib64", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/usr/local/share/ca-certificates",
}

// walls are the same for every program.
var walls = []string{
	"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
	"--hostname", hostname, "--as-pid-1", "--die-with-parent", "--new-session",
	// As any other user, the warden would lose the right to open DNS's port. The program gets no capability.
	"--uid", "0", "--gid", "0", "--cap-drop", "ALL", "--cap-add", "CAP_NET_BIND_SERVICE",
	"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp",
}

func (b *bubblewrap) command(_ context.Context, l *launch) (*exec.Cmd, error) {
	found, err := findRuntime(l.Program)
	if err != nil {
		return nil, err
	}
	l.plan.Argv = append([]string{found.command}, l.Program.Args...)
	l.env["PATH"] = strings.Join(append(found.path, "/usr/local/bin", "/usr/bin", "/bin"), ":")

	args := slices.Concat(walls, []string{"--bind", l.Home.path, warden.Home})
	for inside, file := range l.own {
		args = append(args, "--ro-bind", file, inside)
	}
	for _, path := range slices.Concat(systemFiles, found.shown) {
		resolved, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil: // Systems differ in which they have.
		case b.runner.touchesData(resolved):
			return nil, fault.New(fault.Invalid, "The command needs %s, which lies within Toolwicket's data folder or contains it.", path).Then("Keep the two apart.")
		// A runtime's link is not followed: whoever wrote it could name any folder of the host.
		case resolved != path && (covered(resolved, systemFiles) || !slices.Contains(systemFiles, path)):
			args = append(args, "--symlink", resolved, path)
		default:
			args = append(args, "--ro-bind", resolved, path)
		}
	}
	for link, target := range found.links {
		args = append(args, "--symlink", target, link)
	}
	for _, f := range outerFirst(l.Program.Folders) {
		bind := "--ro-bind"
		if f.Writable {
			bind = "--bind"
		}
		if err := l.expect(f.Path, f.Real); err != nil {
			return nil, err
		}
		args = append(args, bind, f.Real, f.Path)
	}
	// The kernel's settings obey the host's root even without capabilities.
	args = append(args, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", warden.Path)
	cmd := exec.Command(b.path, args...) //nolint:gosec // Every path has been checked.
	cmd.Env = []string{}
	return cmd, nil
}
