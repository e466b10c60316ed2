//go:build unix

package cluster

import (
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A postgres is a server of the test's own, with fsync on, which the test may crash.
type postgres struct {
	url string

	t                   *testing.T
	programs, dir, port string
	owner               *syscall.Credential // nil unless the test is root
	running             *testenv.Process
}

func startPostgres(t *testing.T) *postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH.
	if initdb, err := exec.LookPath("initdb"); err == nil {
		found = append(found, initdb)
	}
	if found == nil {
		testenv.Missing(t, "PostgreSQL's server", "install Debian's package postgresql")
	}
	address := testenv.FreeAddress(t)
	p := &postgres{url: "postgres://postgres@" + address + "/postgres?sslmode=disable", t: t, programs: filepath.Dir(found[len(found)-1])}
	_, p.port, _ = net.SplitHostPort(address)
	p.dir = testenv.Must(os.MkdirTemp("", "toolwicket-cluster"))(t) // Another user cannot reach t.TempDir.
	t.Cleanup(func() { testenv.Check(t, os.RemoveAll(p.dir)) })
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		u := testenv.Must(user.Lookup("postgres"))(t)
		uid, gid := testenv.Must(strconv.Atoi(u.Uid))(t), testenv.Must(strconv.Atoi(u.Gid))(t)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		testenv.Check(t, os.Chown(p.dir, uid, gid))
	}
	p.run(filepath.Join(p.programs, "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	p.start()
	return p
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

func (p *postgres) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.command(program, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (p *postgres) start() {
	p.t.Helper()
	p.running = testenv.Start(p.t, p.command(filepath.Join(p.programs, "postgres"),
		"-D", "data", "-h", "127.0.0.1", "-p", p.port, "-c", "unix_socket_directories=", "-c", "fsync=on"))
	p.t.Cleanup(p.crash) // A kill would leave its other processes behind.
	p.running.Await("ready to accept connections")
}

// crash stops the server without a checkpoint, so that it must recover from its log.
func (p *postgres) crash() {
	p.running.Signal(syscall.SIGQUIT)
	p.running.Wait()
}

// connect opens a session of the test's own.
func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn := testenv.Must(pgx.Connect(t.Context(), url))(t)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
