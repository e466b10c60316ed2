// Package local tests local servers from outside: the built binary, real
// sandboxes of each kind, and programs, files and listeners of the tests' own.
package local

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

// shelf holds what is built once for all tests, where any user can read it.
var shelf string

func TestMain(m *testing.M) {
	var err error
	if shelf, err = os.MkdirTemp("", "toolwicket-local-"); err != nil || os.Chmod(shelf, 0o755) != nil {
		panic(err)
	}
	defer os.RemoveAll(shelf) //nolint:errcheck // It is temporary.
	defer removeImage()
	m.Run()
}

var built sync.Map // name → func() error

// onShelf returns the path of something that build puts there at the first call.
func onShelf(t *testing.T, name string, build func(path string) error) string {
	t.Helper()
	path := filepath.Join(shelf, name)
	once, _ := built.LoadOrStore(name, sync.OnceValue(func() error { return build(path) }))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("making %s: %v", name, err)
	}
	return path
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func inmate(t *testing.T) string {
	t.Helper()
	return onShelf(t, "inmate", func(path string) error {
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/inmate")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		return run(build)
	})
}

// A kind is a sandbox, and who makes it.
type kind struct {
	name, sandbox string
	// user, if not 0, is whom a test that runs as root gives way to.
	user int
}

var (
	bubblewrap   = kind{"bubblewrap", "bubblewrap", 0}
	unprivileged = kind{"bubblewrap as an ordinary user", "bubblewrap", 65534}
	podman       = kind{"podman", "podman", 0}
)

func inEach(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	for _, k := range []kind{bubblewrap, unprivileged, podman} {
		if k.user == 0 || os.Geteuid() == 0 { // Otherwise the first is an ordinary user's.
			t.Run(k.name, func(t *testing.T) {
				t.Parallel()
				test(t, k)
			})
		}
	}
}

// A site is a Toolwicket process with a home folder and an agent.
type site struct {
	nodetest.Operator
	*testenv.Process

	t          *testing.T
	kind       kind
	root, home string
	env        []string
	url, token string
	// mark is in the command line of every inmate.
	mark string
}

func newSite(t *testing.T, k kind, env ...string) *site {
	t.Helper()
	s := &site{t: t, kind: k, env: env, mark: "mark" + strings.ToLower(rand.Text()[:8])}
	s.root, _ = os.MkdirTemp(shelf, "site")
	s.own(s.root)
	s.home = s.folder("home")
	s.Operator = nodetest.Operator{T: t, Dir: datadir.Dir(s.folder("state/data"))}
	s.start()
	s.token = s.AddAgent("agent", "--allow", "*", "--approve", "*")
	return s
}

func (s *site) own(path string) {
	if s.kind.user != 0 {
		testenv.Check(s.t, os.Lchown(path, s.kind.user, s.kind.user))
	}
}

// folder makes one below the site's root, for Toolwicket's user alone.
func (s *site) folder(name string) string {
	path := s.root
	for part := range strings.SplitSeq(name, "/") {
		path = filepath.Join(path, part)
		testenv.Check(s.t, os.MkdirAll(path, 0o700))
		s.own(path)
	}
	return path
}

func (s *site) write(folder, name, content string) string {
	path := filepath.Join(folder, name)
	testenv.Check(s.t, os.WriteFile(path, []byte(content), 0o700))
	s.own(path)
	return path
}

func (s *site) start() {
	s.t.Helper()
	cmd := testenv.Toolwicket(s.t, "serve", "--data", string(s.Dir), "--listen", "127.0.0.1:0", "--sandbox", s.kind.sandbox, "--node-image", testImage)
	if s.kind == podman {
		cmd.Env = append(cmd.Env, withImage(s.t))
	} else {
		testenv.Program(s.t, "bwrap")
	}
	if id := uint32(s.kind.user); id != 0 {
		cmd.Path = onShelf(s.t, "toolwicket", func(path string) error { return run(exec.Command("install", cmd.Path, path)) })
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	}
	cmd.Dir, cmd.Env = s.root, append(append(cmd.Env, "HOME="+s.home), s.env...)
	p := testenv.Start(s.t, cmd)
	s.t.Cleanup(func() { // Containers must be gone before their storage is.
		if !p.Ended() {
			p.Signal(syscall.SIGTERM)
			p.Wait()
		}
	})
	s.Process, s.url = p, p.Await(`(?m)^Toolwicket is serving at (\S+)\n`)
}

func (s *site) stop() {
	s.t.Helper()
	if s.Signal(syscall.SIGTERM); s.Wait() != 0 {
		s.t.Fatal("Toolwicket did not stop cleanly")
	}
}

const apiKey = "canary-key-5e1f09c2"

// config returns a file with the config of an inmate.
func (s *site) config(args ...string) string {
	s.t.Helper()
	text, err := json.Marshal(map[string]any{"command": inmate(s.t), "args": append([]string{"-mark", s.mark}, args...), "env": map[string]string{"API_KEY": apiKey}})
	testenv.Check(s.t, err)
	return s.File(string(text))
}

func (s *site) client() *mcptest.Client {
	return mcptest.NewClient(s.t, s.url+"/mcp", s.token, mcptest.Modern)
}

func arguments(do, with string) string { return fmt.Sprintf(`{"do":%q,"with":%q}`, do, with) }

func (s *site) call(connector, do, with string) *mcptest.Response {
	s.t.Helper()
	return s.client().Call(connector+"_try", arguments(do, with))
}

// try returns what the inmate says, which starts with "failed" if it could not.
func (s *site) try(connector, do, with string) string {
	s.t.Helper()
	r := s.call(connector, do, with)
	if r.Code() != "" || r.Result.Content == nil {
		s.t.Fatalf("%s %s: %s", do, with, r.Body)
	}
	return r.Text()
}

func (s *site) expect(connector, do, with, want string) {
	s.t.Helper()
	if got := s.try(connector, do, with); !strings.HasPrefix(got, want) {
		s.t.Errorf("%s %s: got %.300q, want %q", do, with, got, want)
	}
}

func (s *site) show(name string) (d connector.Detail) {
	s.t.Helper()
	s.JSON(&d, "connector", "show", name)
	return d
}

// commandLines returns those of the machine's processes that hold a word, as ps would show them.
func commandLines(word string) (found []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), word) {
			found = append(found, string(line))
		}
	}
	return found
}

// running counts the site's inmates, and the processes that make their sandboxes.
func (s *site) running() int {
	return len(commandLines(s.mark)) + len(commandLines(s.Dir.Path("local")))
}
