package console_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"

	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	operatorEmail = "operator@example.com"
	password      = "a long test password"
	// home is the path of the default workspace.
	home = "/w/default"
)

// A site is a running toolwicket serve. Its Operator arranges things only
// until the first account exists; after that, use [site.cli].
type site struct {
	*testenv.Child
	nodetest.Operator

	t       *testing.T
	session string // the operator's
	login   string // the file of the command line's
}

// serve starts a site that may reach 127.0.0.1.
func serve(t *testing.T) *site {
	t.Helper()
	s := serveBare(t)
	s.Must("host", "allow", "127.0.0.1")
	return s
}

// serveBare starts a site as a newcomer gets it.
func serveBare(t *testing.T, flags ...string) *site {
	t.Helper()
	chromium(t)
	child := testenv.Serve(t, flags...)
	return &site{Child: child, Operator: nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}, t: t}
}

func (s *site) setupLink() string { return s.Await(`(?m)^  (http\S+/join/\S+)\n`) }

// visitor returns a browser that is signed out.
func (s *site) visitor() *browser {
	s.t.Helper()
	return newBrowser(s.t, s.URL)
}

// createOperator makes the first account, unless it has already.
func (s *site) createOperator() {
	s.t.Helper()
	if s.session != "" {
		return
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.PostForm(s.setupLink(), url.Values{"name": {"Operator"}, "email": {operatorEmail}, "password": {password}})
	testenv.Check(s.t, err)
	defer res.Body.Close()
	if len(res.Cookies()) == 0 {
		s.t.Fatalf("the setup link answered %s", res.Status)
	}
	s.session = res.Cookies()[0].Value
}

// signedIn returns the operator's browser, open at a path.
func (s *site) signedIn(path string) *browser {
	s.t.Helper()
	s.createOperator()
	b := s.visitor()
	call(b, network.SetCookie, network.SetCookieParams{Name: console.SessionCookie, Value: s.session, URL: s.URL})
	b.open(path)
	return b
}

// cli runs a command that must succeed, logged in as the operator.
func (s *site) cli(args ...string) string {
	s.t.Helper()
	if s.login == "" {
		s.createOperator()
		s.login = filepath.Join(s.t.TempDir(), "login")
		s.cli("login", s.URL, "--email", operatorEmail, "--password-file", s.File(password))
	}
	cmd := testenv.Toolwicket(s.t, args...)
	cmd.Env = append(cmd.Env, "TOOLWICKET_LOGIN="+s.login)
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("toolwicket %s: %s", strings.Join(args, " "), output)
	}
	return string(output)
}

// client connects an agent's client.
func (s *site) client(token string) *mcptest.Client {
	s.t.Helper()
	return mcptest.NewClient(s.t, s.URL+"/mcp", token, mcptest.Modern)
}

// notes starts a server whose search claims to be read-only, and whose save does not.
func notes(t *testing.T, o mcptest.Options) *mcptest.Server {
	t.Helper()
	o.Name, o.Tools = "Notes", []string{mcptest.Tool("search", true), mcptest.Tool("save", false)}
	return mcptest.NewServer(t, o)
}
