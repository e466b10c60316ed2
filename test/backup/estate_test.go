// Package backup_test backs up, restores and changes the key of an installation
// that has something of everything, through the built binary.
package backup_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/oauth2"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	email    = "operator@example.com"
	password = "canary correct horse"

	bearerSecret   = "canary-bearer-4f9c2e71"
	variableSecret = "canary-variable-b83d05aa"
	webhookSecret  = "canary-webhook-c2d84b07"
	ssoSecret      = "canary-sso-70ab31fe"
	argumentSecret = "canary-argument-5e16f9b3"

	// The arguments of calls that ask, by how far they have come.
	answered = `{"is":"answered","note":"` + argumentSecret + `"}`
	pending  = `{"is":"pending"}`
	running  = `{"is":"running"}`

	// callback is never visited: only the address that leads there is read.
	callback = "http://127.0.0.1:4000/callback"
)

var databases = []string{"sqlite", "postgres"}

// shelf holds what is built once for all tests.
var shelf string

// TestMain also keeps the tests away from the login, the server and the key of whoever runs them.
func TestMain(m *testing.M) {
	var err error
	if shelf, err = os.MkdirTemp("", "toolwicket-backup-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shelf) //nolint:errcheck // It is temporary.
	for _, name := range []string{"URL", "TOKEN", "KEY", "NEW_KEY", "DATABASE"} {
		_ = os.Unsetenv("TOOLWICKET_" + name)
	}
	_ = os.Setenv("TOOLWICKET_LOGIN", filepath.Join(shelf, "login"))
	m.Run()
}

var buildInmate = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(shelf, "inmate"), "../local/testdata/inmate")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return build.CombinedOutput()
})

// A site is a data folder and a store, on which a gateway may run.
type site struct {
	*testenv.Child
	nodetest.Operator

	// database is empty for SQLite.
	database string
}

func newSite(t *testing.T, kind string) *site {
	t.Helper()
	if kind == "postgres" {
		return siteOn(t, storetest.PostgresURL(t))
	}
	return siteOn(t, "")
}

func siteOn(t *testing.T, database string) *site {
	child := testenv.NewChild(t)
	child.Env = []string{"TOOLWICKET_DATABASE=" + database, "TOOLWICKET_LOGIN=" + filepath.Join(shelf, "login")}
	return &site{child, nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}, database}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range databases {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func (s *site) path(name string) string { return s.Operator.Dir.Path(name) }

func (s *site) key() string {
	s.T.Helper()
	return strings.TrimSpace(string(testenv.Must(os.ReadFile(s.path(datadir.Key)))(s.T)))
}

func (s *site) stop() {
	s.T.Helper()
	if s.Signal(syscall.SIGTERM); s.Wait() != 0 {
		s.T.Fatal("Toolwicket did not stop cleanly")
	}
	mcptest.CloseIdleConnections()
}

// command returns the binary, as it would be typed beside the site's gateway.
func (s *site) command(args ...string) *exec.Cmd {
	s.T.Helper()
	cmd := testenv.Toolwicket(s.T, append(args, "--data", s.Child.Dir)...)
	cmd.Env = append(cmd.Env, s.Env...)
	return cmd
}

// typed runs the binary, which must succeed.
func (s *site) typed(args ...string) string {
	s.T.Helper()
	output, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.T.Fatalf("toolwicket %s: %v: %s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// refused runs the binary, which must fail with a code and a next step, and returns what it said.
func (s *site) refused(code string, args ...string) string {
	s.T.Helper()
	output, err := s.command(append(args, "--json")...).Output()
	var f struct{ Code, Message, Next string }
	if err == nil || json.Unmarshal(output, &f) != nil || f.Code != code || f.Next == "" {
		s.T.Fatalf("toolwicket %s: got %s (%v), want the failure %s", strings.Join(args, " "), output, err, code)
	}
	return f.Message + " " + f.Next
}

// An estate is an installation with something of everything: its peers, and what its users hold.
type estate struct {
	*site

	crm, acme *mcptest.Server
	issuer    *oauthtest.Server
	// hookIsUp lets the webhook take notices, which it counts. Until then they wait in the store.
	hookIsUp atomic.Bool
	notices  atomic.Int64
	local    bool

	browser                           *http.Client
	agent, person, service            string
	clientID, access, refresh         string
	run, signInLink, webhookSignature string
	// session is a client's, from before anything was restored or rotated.
	session *mcptest.Client
}

// furnish starts a gateway on the site, and fills it.
func furnish(s *site) *estate {
	t := s.T
	t.Helper()
	e := &estate{site: s, issuer: oauthtest.NewServer(t, oauthtest.Options{})}
	e.browser = &http.Client{Jar: testenv.Must(cookiejar.New(nil))(t), Transport: &http.Transport{DisableKeepAlives: true}}
	e.crm = mcptest.NewServer(t, mcptest.Options{
		Token: bearerSecret, Tools: []string{mcptest.Tool("echo", true), mcptest.Tool("write", false)},
		Intercept: func(_ http.ResponseWriter, r *mcptest.Request) bool {
			hangs := string(r.Params.Arguments) == running
			if hangs {
				<-r.HTTP.Context().Done()
			}
			return hangs
		},
	})
	e.acme = mcptest.NewServer(t, mcptest.Options{Intercept: e.issuer.Protect(oauthtest.Protection{})})
	peers := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/.well-known/openid-configuration":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"issuer":"http://%s","authorization_endpoint":"http://%[1]s/a","token_endpoint":"http://%[1]s/t","jwks_uri":"http://%[1]s/k"}`, r.Host)
		case r.URL.Path == "/"+webhookSecret && e.hookIsUp.Load():
			e.notices.Add(1)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(peers.Close)

	s.Flags = append(s.Flags, "--drain", "1ms") // One call hangs.
	s.Start()
	s.Must("host", "allow", "127.0.0.1")
	s.Must("setting", "set", "approval-hold", "0s")
	s.Must("setting", "set", "audit-arguments", "on")
	s.Must("return", "allow", "https://app.example/back")
	s.Must("workspace", "add", "gone")
	s.Must("workspace", "remove", "gone", "--yes")
	s.Must("workspace", "add", "second")
	var made struct {
		Token, URL, ID string
		SigningSecret  string `json:"signing_secret"`
	}
	s.JSON(&made, "notice", "add", "hook", peers.URL+"/"+webhookSecret)
	s.JSON(&made, "service-token", "add", "deployer")
	e.webhookSignature, e.service, e.agent = made.SigningSecret, made.Token, s.AddAgent("bot", "--allow", "*", "--approve", "inmate_*")
	e.addConnectors()
	s.Must("followup", "bind", "crm", "hold-latency-budget", "--tool", "echo", "--args", `{"p95":120}`, "--value", "result.p95", "--yes")
	s.JSON(&made, "followup", "start", "crm", "hold-latency-budget", "--set", "budget=200", "--window", "1s", "--every", "400ms", "--wait-for-ship")
	e.run = made.ID
	e.makeCalls()

	s.JSON(&made, "person", "setup")
	joined := e.api("", "POST /links/redeem", fmt.Sprintf(`{"token":%q,"email":%q,"password":%q}`, path.Base(made.URL), email, password))
	e.person = testenv.Find(t, `"token":"(.*?)"`, joined)
	e.api(e.person, "POST /workspaces/second/invitations", `{}`)
	e.api(e.person, "PUT /sso", fmt.Sprintf(`{"issuer":%q,"client_id":"gateway","client_secret":%q,"roles":[{"group":"ops","workspace":"second","role":"admin"}]}`, peers.URL, ssoSecret))
	e.api(e.person, "PATCH /workspaces/default/agents/bot", `{"open_to":["*"]}`)
	e.page("POST /login", url.Values{"email": {email}, "password": {password}}.Encode())
	e.signClientIn()
	return e
}

func (e *estate) addConnectors() {
	e.T.Helper()
	e.Connect("crm", e.crm.URL, "--token-file", e.File(bearerSecret), "--category", "observability")
	e.Connect("acme", e.acme.URL, "--agent", "bot")
	var link struct{ URL string }
	e.JSON(&link, "connector", "signin", "acme")
	testenv.Contains(e.T, e.page("GET "+strings.TrimPrefix(link.URL, e.URL), ""), "Signed in")
	e.Must("connector", "accept", "acme", "--yes")
	e.JSON(&link, "connector", "signin", "acme")
	e.signInLink = strings.TrimPrefix(link.URL, e.URL)

	if _, err := exec.LookPath("bwrap"); err == nil {
		if output, err := buildInmate(); err != nil {
			e.T.Fatalf("%v: %s", err, output)
		}
		e.Connect("inmate", e.File(fmt.Sprintf(`{"command":%q,"env":{"API_KEY":%q,"PLACE":"shelf"}}`, filepath.Join(shelf, "inmate"), variableSecret)))
		e.local = true
	}
}

func (e *estate) makeCalls() {
	e.T.Helper()
	e.session = mcptest.NewClient(e.T, e.URL+"/mcp", e.agent, mcptest.Legacy)
	e.session.Call("crm_echo", `{"note":"`+argumentSecret+`"}`)
	for _, arguments := range []string{answered, pending, running} {
		id, _ := e.session.Call("crm_write", arguments).Result.Meta["toolwicket/approval"].(string)
		if arguments != pending {
			e.Must("approval", "approve", id)
			testenv.Eventually(e.T, "the approved call", func() bool { return e.timesSent(arguments) == 1 })
		}
		if arguments == answered {
			testenv.Eventually(e.T, "its result", func() bool { return strings.Contains(e.Must("approval", "show", id, "--json"), `"done"`) })
		}
	}
}

func (e *estate) timesSent(arguments string) (n int) {
	for _, call := range e.crm.Calls() {
		if string(call.Params.Arguments) == arguments {
			n++
		}
	}
	return n
}

// signClientIn gives an OAuth client a grant.
func (e *estate) signClientIn() {
	t, verifier := e.T, oauth2.GenerateVerifier()
	t.Helper()
	e.clientID = testenv.Find(t, `"client_id":"(.*?)"`, e.page("POST /oauth/register", `{"client_name":"An editor","redirect_uris":["`+callback+`"]}`))
	asked := e.page("GET /oauth/authorize?"+url.Values{
		"response_type": {"code"}, "client_id": {e.clientID}, "redirect_uri": {callback},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}.Encode(), "")
	allowed := e.page("POST /oauth/authorize", url.Values{
		"do": {"allow"}, "ticket": {testenv.Find(t, `name="ticket" value="(.*?)"`, asked)}, "agent": {testenv.Find(t, `name="agent" value="(.*?)"`, asked)},
	}.Encode())
	told := testenv.Must(url.ParseQuery(testenv.Find(t, `href="`+callback+`\?(.*?)"`, allowed)))(t)
	tokens := e.page("POST /oauth/token", url.Values{
		"grant_type": {"authorization_code"}, "client_id": {e.clientID}, "code": {told.Get("code")}, "code_verifier": {verifier},
	}.Encode())
	e.access, e.refresh = testenv.Find(t, `"access_token":"(.*?)"`, tokens), testenv.Find(t, `"refresh_token":"(.*?)"`, tokens)
}

// send makes a request such as "GET /login" from the operator's browser.
func (e *estate) send(token, request, body string) (*http.Response, string) {
	e.T.Helper()
	method, target, _ := strings.Cut(request, " ")
	req := testenv.Must(http.NewRequestWithContext(e.T.Context(), method, e.URL+target, strings.NewReader(body)))(e.T)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := e.browser.Do(req)
	testenv.Check(e.T, err)
	defer resp.Body.Close()
	return resp, string(testenv.Must(io.ReadAll(resp.Body))(e.T))
}

func (e *estate) must(token, request, body string) string {
	e.T.Helper()
	resp, text := e.send(token, request, body) //nolint:bodyclose // It has been read and closed.
	if resp.StatusCode/100 != 2 {
		e.T.Fatalf("%.100s: %s: %.2000s", request, resp.Status, text)
	}
	return text
}

func (e *estate) page(request, body string) string {
	e.T.Helper()
	return e.must("", request, body)
}

func (e *estate) api(token, request, body string) string {
	e.T.Helper()
	return e.must(token, strings.Replace(request, " ", " /api/v1", 1), body)
}

func (e *estate) call(token, tool, arguments string) *mcptest.Response {
	e.T.Helper()
	return mcptest.NewClient(e.T, e.URL+"/mcp", token, mcptest.Modern).Call(tool, arguments)
}

// secrets lists what no backup may show.
func (e *estate) secrets(key string) []string {
	return append(e.issuer.Secrets(), key, password, bearerSecret, variableSecret, webhookSecret, ssoSecret, argumentSecret,
		e.agent, e.person, e.service, e.access, e.refresh, e.webhookSignature)
}

// moveTo has the gateway of another site serve at the estate's address, in place of its own, which has stopped.
func (e *estate) moveTo(s *site) {
	s.T.Helper()
	s.URL, s.Flags, e.site = e.URL, e.Flags, s
	mcptest.CloseIdleConnections()
	s.Start()
}

// wantAllWorking uses everything that furnish made, but for the calls that had not ended and the client's grant.
func (e *estate) wantAllWorking(t *testing.T) {
	t.Helper()
	const home, hello = " /workspaces/default", `{"hello":1}`
	for what, r := range map[string]*mcptest.Response{
		"with a stored token":    e.call(e.agent, "crm_echo", hello),
		"with a stored grant":    e.call(e.agent, "acme_echo", hello),
		"in the earlier session": e.session.Call("crm_echo", hello),
	} {
		if r.Text() != hello {
			t.Errorf("a call %s: %d %s", what, r.Status, r.Body)
		}
	}
	testenv.Contains(t, e.session.Call("crm_write", answered).Body, argumentSecret, "after a person approved it")
	testenv.Contains(t, e.api(e.person, "GET"+home+"/audit/export?tool=crm_echo", ""), `"arguments":{"note":"`+argumentSecret+`"}`)
	testenv.Contains(t, e.api(e.service, "GET"+home+"/followups/crm/hold-latency-budget", ""), "result.p95")
	testenv.Contains(t, e.api(e.person, "GET /workspaces", ""), `"second"`)
	testenv.Contains(t, e.page("GET /account", ""), email)
	e.api("", "POST /login", fmt.Sprintf(`{"email":%q,"password":%q}`, email, password))

	before := e.notices.Load()
	e.hookIsUp.Store(true)
	if e.api(e.person, "POST"+home+"/notices/hook/test", ""); e.notices.Load() == before {
		t.Error("the webhook got no notice")
	}
	e.api(e.person, "POST"+home+"/runs/"+e.run+"/ship", "")
	testenv.Eventually(t, "the run's verdict", func() bool {
		return strings.Contains(e.api(e.person, "GET"+home+"/runs/"+e.run, ""), `"verdict":"passed"`)
	})
	t.Run("local server", func(t *testing.T) {
		if !e.local {
			testenv.Missing(t, "bwrap", "install it, or run .ci/run as root")
		}
		// It was given its secret, which is masked on the way back.
		said := e.call(e.agent, "inmate_try", `{"do":"echo","with":"$PLACE <$API_KEY>"}`).Text()
		testenv.Contains(t, said, "shelf <")
		testenv.Lacks(t, said, variableSecret, "<>")
	})
}

// clientIsSignedIn reports whether the OAuth client's tokens work, and fails if only one does.
func (e *estate) clientIsSignedIn() bool {
	e.T.Helper()
	calls := e.call(e.access, "crm_echo", "{}").Text() == "{}"
	_, renewed := e.send("", "POST /oauth/token", url.Values{ //nolint:bodyclose // It has been read and closed.
		"grant_type": {"refresh_token"}, "client_id": {e.clientID}, "refresh_token": {e.refresh},
	}.Encode())
	if calls != strings.Contains(renewed, `"access_token"`) {
		e.T.Errorf("the access token calls: %t; a refresh gives %s", calls, renewed)
	}
	return calls
}
