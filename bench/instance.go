package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/proc"
	"github.com/toolwicket/toolwicket/bench/internal/upstream"
)

const readyTimeout = 30 * time.Second

// An instance is a fresh gateway process, with a folder and an upstream of its own.
type instance struct {
	program  string
	dir      string
	addr     string
	upstream *upstream.Server
	process  *proc.Process
}

// withInstance starts g for the named row, calls use, and leaves nothing behind.
func (b *bench) withInstance(ctx context.Context, g *gateway, row string, opts upstream.Options, use func(*instance) error) (err error) {
	in := &instance{program: b.programs[g]}
	if in.dir, err = os.MkdirTemp(b.dir, row+"-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(in.dir)) }()
	if in.upstream, err = upstream.Start(opts); err != nil {
		return err
	}
	defer in.upstream.Close()
	if in.addr, err = freeAddr(); err != nil {
		return err
	}

	args, err := g.args(in)
	if err != nil {
		return err
	}
	// An interrupt must not kill it outright: Stop lets it end its own children.
	cmd := in.command(context.WithoutCancel(ctx), args...)
	if b.profileDir != "" {
		cmd.Env = append(cmd.Env, "TOOLWICKET_CPU_PROFILE="+filepath.Join(b.profileDir, row+".prof"))
	}
	if in.process, err = proc.Start(cmd); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, in.process.Stop())
		if output := in.process.Output(); err != nil && len(output) > 0 {
			err = fmt.Errorf("%w\n%s printed:\n%s", err, g.name, output)
		}
	}()

	if err := in.waitReady(ctx, g.health); err != nil {
		return err
	}
	return use(in)
}

func (in *instance) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, in.program, args...) //nolint:gosec // The program is one that this run built or found.
	cmd.Env = append(withoutSettings(os.Environ()), "TOOLWICKET_DATA="+filepath.Join(in.dir, "data"))
	return cmd
}

// withoutSettings drops the variables that would tune the collector, or point
// the CLI at a real installation.
func withoutSettings(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "GOGC" || name == "GOMEMLIMIT" || strings.HasPrefix(name, "TOOLWICKET_")
	})
}

func (in *instance) url(path string) string { return "http://" + in.addr + path }

func (in *instance) waitReady(ctx context.Context, health string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := in.probe(ctx, health)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-in.process.Exited():
		case <-ctx.Done():
		}
		return fmt.Errorf("never ready: %w", err)
	}
}

func (in *instance) probe(ctx context.Context, health string) error {
	if health == "" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", in.addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, in.url(health), nil)
	if err != nil {
		return err
	}
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", health, res.Status)
	}
	return nil
}

func freeAddr() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
