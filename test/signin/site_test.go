// Package signin tests connectors' credentials and sign-ins, as admins, their
// browsers and agents meet them.
package signin

import (
	"cmp"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const (
	callbackPath = "/signin/callback"
	echo         = "acme_echo"
)

type doc = map[string]any

// A setup says how a site's peers behave.
type setup struct {
	issuer     oauthtest.Options
	protection oauthtest.Protection
	// server's Intercept goes before the protection, and its Token passes that.
	server mcptest.Options
	// alsoTakes is a token that is as good as the issuer's.
	alsoTakes string
	node      []nodetest.Option
}

// A site is a gateway with an agent, bot, beside a server that wants a sign-in.
// Its connector is acme.
type site struct {
	*testing.T

	g      *nodetest.Gateway
	issuer *oauthtest.Server
	server *mcptest.Server
	token  string
	agent  *mcptest.Client
}

func newSite(t *testing.T, o setup) *site {
	t.Helper()
	s := &site{T: t, issuer: oauthtest.NewServer(t, o.issuer)}
	first, protect := o.server.Intercept, s.issuer.Protect(o.protection)
	o.server.Intercept = func(w http.ResponseWriter, r *mcptest.Request) bool {
		if first != nil && first(w, r) {
			return true
		}
		return r.HTTP.Header.Get("Authorization") != "Bearer "+cmp.Or(o.alsoTakes, o.server.Token) && protect(w, r)
	}
	s.server = mcptest.NewServer(t, o.server)
	s.g = nodetest.Start(t, o.node...)
	s.token = s.g.AddAgent("bot")
	s.agent = s.g.Client(s.token, mcptest.Modern)
	return s
}

// connected returns a site whose agent has made a call.
func connected(t *testing.T, o setup, flags ...string) *site {
	t.Helper()
	s := newSite(t, o)
	s.add(flags...)
	s.signInAndAccept()
	return s
}

func (s *site) add(flags ...string) {
	s.Helper()
	s.g.Connect("acme", s.server.URL, append([]string{"--agent", "bot"}, flags...)...)
}

func (s *site) link() string {
	s.Helper()
	var link connector.SignInLink
	s.g.JSON(&link, "connector", "signin", "acme")
	return link.URL
}

func (s *site) signIn() {
	s.Helper()
	newBrowser(s.T).open(s.link()).want(http.StatusOK, "Signed in")
}

func (s *site) signInAndAccept() {
	s.Helper()
	s.signIn()
	s.g.Must("connector", "accept", "acme", "--yes")
	s.wantCall("")
}

func (s *site) show() (d connector.Detail) {
	s.Helper()
	s.g.JSON(&d, "connector", "show", "acme")
	return d
}

func (s *site) wantStatus(want string) {
	s.Helper()
	testenv.Equal(s.T, "status", s.show().Status, want)
}

// wantCall calls echo, and checks the failure's code: "" for the server's result.
func (s *site) wantCall(code string) *mcptest.Response {
	s.Helper()
	r := s.agent.Call(echo, "{}")
	if r.Code() != code || len(r.Result.Content) == 0 {
		s.Fatalf("the call gave %d %s, want the code %q", r.Status, r.Body, code)
	}
	return r
}

func (s *site) wantCount(kind oauthtest.Kind, want int) {
	s.Helper()
	testenv.Equal(s.T, string(kind)+" requests", s.issuer.Count(kind), want)
}

// last returns the form of the issuer's latest request of a kind.
func (s *site) last(kind oauthtest.Kind) url.Values {
	s.Helper()
	requests := s.issuer.Requests(kind)
	if len(requests) == 0 {
		s.Fatalf("the issuer got no %s request", kind)
	}
	return requests[len(requests)-1].Form
}

func (s *site) actions() (names []string) {
	s.Helper()
	for _, entry := range s.g.Audit() {
		names = append(names, entry.Action)
	}
	return names
}

// wantHidden looks for secrets in the given answers, and in all that the gateway shows and keeps.
func (s *site) wantHidden(secrets []string, answers ...string) {
	s.Helper()
	places := map[string]string{
		"an answer": strings.Join(answers, "\n"),
		"the connector": s.g.Must("connector", "show", "acme", "--json") + s.g.Must("connector", "list", "--json") +
			s.g.Must("tool", "try", "acme/echo", "{}"),
		"the audit log": s.g.Must("audit", "export"),
		"the log":       s.g.Log(),
	}
	folder := os.DirFS(string(s.g.Dir))
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		places[path] = string(content)
		return err
	})
	if err != nil {
		s.Fatal(err)
	}
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				s.Errorf("%s is readable in %s", secret, place)
			}
		}
	}
}

// A browser keeps cookies and follows redirects.
type browser struct {
	t      *testing.T
	client http.Client
}

func newBrowser(t *testing.T) *browser {
	jar, _ := cookiejar.New(nil) // It fails on no options.
	return &browser{t, http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

type page struct {
	*http.Response

	t    *testing.T
	text string
}

func (b *browser) read(resp *http.Response, err error) page {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		b.t.Fatal(err)
	}
	return page{resp, b.t, string(text)}
}

func (b *browser) open(address string) page {
	b.t.Helper()
	return b.read(b.client.Get(address)) //nolint:bodyclose // read does.
}

func (b *browser) submit(address string, form url.Values) page {
	b.t.Helper()
	return b.read(b.client.PostForm(address, form)) //nolint:bodyclose // read does.
}

// consent follows a link as far as the callback, and returns that unvisited.
func (b *browser) consent(link string) *url.URL {
	b.t.Helper()
	halting := *b
	halting.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == callbackPath {
			return http.ErrUseLastResponse
		}
		return nil
	}
	p := halting.open(link)
	callback, err := p.Location()
	if err != nil {
		b.t.Fatalf("the link led to no callback, but to %s: %s", p.Status, p.text)
	}
	return callback
}

func (p page) want(status int, says ...string) page {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Fatalf("%s gave %s, want %d: %s", p.Request.URL.Path, p.Status, status, p.text)
	}
	testenv.Contains(p.t, p.text, says...)
	return p
}

func (p page) wantRefusal(says string) {
	p.t.Helper()
	p.want(max(p.StatusCode, http.StatusBadRequest), says)
}

// A sink takes any request, and keeps its body.
type sink struct {
	*httptest.Server

	mu     sync.Mutex
	bodies []string
}

func newSink(t *testing.T) *sink {
	s := new(sink)
	s.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // It counts even if cut short.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.bodies = append(s.bodies, string(body))
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *sink) got() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.bodies...)
}
