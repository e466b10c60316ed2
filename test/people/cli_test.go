package people_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// A shell is one person's terminal, away from the server's data folder. It sets
// the environment, so its tests do not run in parallel.
type shell struct {
	t     *testing.T
	login string
}

func newShell(t *testing.T) shell {
	t.Setenv("TOOLWICKET_DATA", "")
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	return shell{t, filepath.Join(t.TempDir(), "folder", "login")}
}

// run gives a command the password on standard input.
func (s shell) run(command string) (output string, ok bool) {
	s.t.Setenv("TOOLWICKET_LOGIN", s.login)
	var out bytes.Buffer
	code := cli.New(strings.NewReader(password+"\n"), &out, &out).Run(s.t.Context(), strings.Fields(command))
	return out.String(), code == 0
}

func (s shell) says(want, command string) {
	s.t.Helper()
	if output, ok := s.run(command); !ok || !strings.Contains(output, want) {
		s.t.Fatalf("toolwicket %s: want success with %q, got %s", command, want, output)
	}
}

func (s shell) fails(code fault.Code, command string) {
	s.t.Helper()
	if output, ok := s.run(command); ok || !strings.Contains(output, "("+string(code)+")") {
		s.t.Fatalf("toolwicket %s: want the failure %s, got %s", command, code, output)
	}
}

func (s shell) field(name, command string) string {
	s.t.Helper()
	var fields map[string]any
	output, ok := s.run(command + " --json")
	if !ok || json.Unmarshal([]byte(output), &fields) != nil || fields[name] == nil {
		s.t.Fatalf("toolwicket %s: want %s, got %s", command, name, output)
	}
	return fields[name].(string)
}

func (s shell) savedToken() string {
	s.t.Helper()
	var saved struct{ Token string }
	content, err := os.ReadFile(s.login)
	if err != nil || json.Unmarshal(content, &saved) != nil {
		s.t.Fatalf("the login file holds %s, %v", content, err)
	}
	return saved.Token
}

func TestATeamOnTheCommandLine(t *testing.T) {
	w, ada, bo := newWorld(t), newShell(t), newShell(t)
	setup := ada.field("url", "person setup --data "+string(w.Dir))
	ada.fails(fault.Invalid, "join "+setup+" --email ada@example.com")
	ada.fails(fault.Invalid, "join "+w.URL)
	ada.says("as ada@example.com", "join "+setup+" --email ada@example.com --name Ada --password-file -")
	ada.says("Ada", "whoami")
	if info, err := os.Stat(ada.login); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the login file is %v, %v", info, err)
	}

	bo.says("as bo@example.com", "join "+ada.field("url", "member invite bo@example.com")+" --password-file -")
	bo.fails(fault.Forbidden, "agent list")
	ada.says("role of admin", "member set bo@example.com --role admin")
	bo.says("ada@example.com", "member list")
	id := bo.field("id", "member invite --role admin")
	ada.says(id, "member invitations")
	ada.says("Withdrew", "member cancel "+id)

	ada.says("--workspace data", "workspace add Data")
	bo.says("has joined data as member", "join "+ada.field("url", "member invite --workspace data"))
	bo.says("data", "workspace list")
	ada.says("data (member), default (admin)", "person list")
	ada.fails(cli.NeedsYes, "workspace remove data")
	ada.says("Removed", "workspace remove data --yes")

	bo.fails(fault.Forbidden, "audit list --installation")
	ada.says("workspace.remove", "audit list --installation")
	ada.says(`"person.add"`, "audit export --installation")
	ada.fails(fault.Invalid, "person set bo@example.com")
	ada.says("is an operator", "person set bo@example.com --operator")
	ada.says("is no operator", "person set bo@example.com --operator=false")

	token := bo.field("token_id", "token add nightly --expires 7d")
	bo.says("nightly", "token list")
	bo.says("Revoked", "token revoke "+token)
	bo.says("as bo@example.com", "join "+ada.field("url", "person reset bo@example.com")+" --password-file -")
	bo.says("Removed", "member remove bo@example.com --yes")
	bo.fails(fault.Unauthenticated, "whoami")
	ada.fails(fault.NotFound, "person remove bo@example.com --yes")
}

const asOperator = " --email operator@example.com --password-file -"

func TestLoginAndLogout(t *testing.T) {
	w, s := newWorld(t), newShell(t)
	w.setUp()
	s.fails(fault.Invalid, "login "+w.URL)
	s.fails(fault.Invalid, "login tools.example.com"+asOperator)
	s.fails(fault.Unauthenticated, "login "+w.URL+" --email nobody@example.com --password-file -")
	s.says("Logged in", "login "+w.URL+"/"+asOperator)
	first := s.savedToken()
	s.says("Logged in", "login"+asOperator)
	second := s.savedToken()
	w.expect(fault.Unauthenticated, first, "GET /me", nil)
	w.must(second, "GET /me", nil)
	s.says("Logged out", "logout")
	w.expect(fault.Unauthenticated, second, "GET /me", nil)
	s.says("not logged in", "logout")
}

func TestALoginGoesOnlyToItsServer(t *testing.T) {
	w, other, s := newWorld(t), newWorld(t), newShell(t)
	w.setUp()
	var shown atomic.Value
	elsewhere := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		shown.Store(r.Header.Get("Authorization"))
		_ = json.NewEncoder(rw).Encode(identity.Link{Kind: identity.InvitationKind})
	}))
	t.Cleanup(elsewhere.Close)
	s.says("Logged in", "login --data "+string(w.Dir)+asOperator)
	s.says("data folder's credential", "whoami --data "+string(other.Dir))

	s.fails(fault.Invalid, "join "+elsewhere.URL+"/join/x") // It asks who the person is.
	t.Setenv("TOOLWICKET_URL", elsewhere.URL)
	s.fails(fault.Unauthenticated, "whoami")
	if got := shown.Load(); got != "" {
		t.Errorf("another server was shown %v", got)
	}
	t.Setenv("TOOLWICKET_URL", w.URL)
	s.says("operator@example.com", "whoami")
	p := w.add("default", "member")
	t.Setenv("TOOLWICKET_TOKEN", p.token)
	s.says(p.email, "whoami")
	t.Setenv("TOOLWICKET_URL", "")
	s.says(p.email, "whoami")
	t.Setenv("TOOLWICKET_TOKEN", "")

	w.Stop()
	if output, _ := s.run("whoami"); !strings.Contains(output, "No Toolwicket is serving") {
		t.Errorf("the port of a stopped server was tried: %s", output)
	}
}

func TestAnOperatorWhoseLoginEndedRecoversBesideTheServer(t *testing.T) {
	w, s := newWorld(t), newShell(t)
	w.setUp()
	t.Setenv("TOOLWICKET_DATA", string(w.Dir))
	s.says("Logged in", "login"+asOperator)
	w.must(s.savedToken(), "POST /logout", nil)
	s.fails(fault.Unauthenticated, "agent list")
	s.says("Logged in", "join "+s.field("url", "person reset operator@example.com")+" --password-file -")
	s.says("operator@example.com", "whoami")
}
