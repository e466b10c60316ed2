// Package people_test checks accounts, roles and workspaces through the API,
// the command line and the service that the console uses.
package people_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

const (
	password = "correct horse battery"
	home     = "/workspaces/default"
	// someAddress is only ever a label for the throttle.
	someAddress = "192.0.2.1:4000"
)

// TestMain keeps the tests away from the login and the server of whoever runs them.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "people")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	for name, value := range map[string]string{
		"TOOLWICKET_LOGIN": filepath.Join(dir, "login"), "TOOLWICKET_DATA": filepath.Join(dir, "data"), "TOOLWICKET_URL": "", "TOOLWICKET_TOKEN": "",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type object = map[string]any

// A world is a gateway with the people that a test has added.
type world struct {
	*nodetest.Gateway

	t      *testing.T
	people *identity.Service
	// operator is the first person, once setUp has run.
	operator *person
}

type person struct {
	email, token string
	actor        change.Actor
}

func (p *person) in(workspace string) change.Scope {
	return change.Scope{Actor: p.actor, Workspace: workspace}
}

func newWorld(t *testing.T, options ...nodetest.Option) *world {
	t.Helper()
	g := nodetest.Start(t, options...)
	return &world{Gateway: g, t: t, people: g.Services.People}
}

// beforeSetup runs a test on each database, where nobody has an account.
func beforeSetup(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newWorld(t)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, newWorld(t, nodetest.OnPostgres(t))) })
}

// afterSetup runs a test on each database, where the operator has an account.
func afterSetup(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	beforeSetup(t, func(t *testing.T, w *world) { w.setUp(); test(t, w) })
}

func (w *world) setUp() {
	w.t.Helper()
	w.operator = w.redeem(w.setupLink(), "operator@example.com")
}

// setupLink returns a link's token, as all helpers for links do.
func (w *world) setupLink() string {
	w.t.Helper()
	link, err := w.people.SetupLink(w.t.Context())
	w.ok(err)
	return path.Base(link)
}

func (w *world) invite(by *person, workspace, role, email string) string {
	w.t.Helper()
	return path.Base(w.must(by.token, "POST /workspaces/"+workspace+"/invitations", object{"role": role, "email": email}).text("url"))
}

func (w *world) resetLink(token string, p *person) string {
	w.t.Helper()
	return path.Base(w.must(token, "POST /people/"+p.email+"/reset", nil).text("url"))
}

func (w *world) redeem(link, email string) *person {
	w.t.Helper()
	var got api.Redeemed
	w.must("", "POST /links/redeem", object{"token": link, "email": email, "password": password}).into(&got)
	return w.holder(got.Session.Token)
}

func (w *world) holder(token string) *person {
	w.t.Helper()
	actor, err := w.people.Authenticate(w.t.Context(), token)
	w.ok(err)
	return &person{actor.Name, token, actor}
}

var names atomic.Int64

func fresh(prefix string) string { return fmt.Sprint(prefix, names.Add(1)) }

// add makes a person with a role in a workspace.
func (w *world) add(workspace, role string) *person {
	w.t.Helper()
	return w.redeem(w.invite(w.operator, workspace, role, ""), fresh(role)+"@example.com")
}

func (w *world) addWorkspace() string {
	w.t.Helper()
	return w.must(w.operator.token, "POST /workspaces", object{"name": fresh("team")}).text("id")
}

func (w *world) setRole(workspace string, p *person, role string) {
	w.t.Helper()
	w.must(w.operator.token, "PUT /workspaces/"+workspace+"/members/"+p.email, object{"role": role})
}

// setOperator returns p as they are afterwards.
func (w *world) setOperator(p *person, operator bool) *person {
	w.t.Helper()
	w.must(w.operator.token, "PATCH /people/"+p.email, object{"operator": operator})
	return w.holder(p.token)
}

func (w *world) signIn(p *person) string {
	w.t.Helper()
	session, err := w.people.SignIn(w.t.Context(), p.email, password, someAddress)
	w.ok(err)
	return session.Token
}

func (w *world) folderCredential() string {
	w.t.Helper()
	_, credential, err := w.Dir.Server()
	w.ok(err)
	return credential.Reveal()
}

// log returns "actor action target" for each entry below a path, oldest first.
func (w *world) log(below string) (lines []string) {
	w.t.Helper()
	for line := range strings.Lines(w.must(w.operator.token, "GET "+below+"/audit/export", nil).body) {
		var e audit.Entry
		w.ok(json.Unmarshal([]byte(line), &e))
		lines = append(lines, strings.TrimSpace(e.Actor+" "+e.Action+" "+e.Target))
	}
	return lines
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code fault.Code, what string) {
	w.t.Helper()
	if !fault.Is(err, code) {
		w.t.Errorf("%s: got %v, want the failure %s", what, err, code)
	}
}

type reply struct {
	w      *world
	status int
	body   string
	code   fault.Code
}

func (r reply) into(v any) {
	r.w.t.Helper()
	r.w.ok(json.Unmarshal([]byte(r.body), v))
}

func (r reply) text(field string) string {
	r.w.t.Helper()
	var fields object
	r.into(&fields)
	return fmt.Sprint(fields[field])
}

// open sends a request such as "GET /me" to the API.
func (w *world) open(ctx context.Context, token, request string, body any) *http.Response {
	w.t.Helper()
	var content []byte
	if body != nil {
		var err error
		content, err = json.Marshal(body)
		w.ok(err)
	}
	method, target, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(ctx, method, w.LocalURL+api.Prefix+target, bytes.NewReader(content))
	w.ok(err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	w.ok(err)
	return resp
}

// send reads the whole answer, unless that is a stream without end.
func (w *world) send(token, request string, body any) reply {
	w.t.Helper()
	resp := w.open(w.t.Context(), token, request, body)
	defer resp.Body.Close()
	r := reply{w: w, status: resp.StatusCode}
	if r.status == http.StatusOK && strings.HasSuffix(request, "/watch") {
		return r
	}
	content, err := io.ReadAll(resp.Body)
	w.ok(err)
	if r.body = string(content); r.status != http.StatusOK {
		r.code = fault.Code(r.text("code"))
	}
	return r
}

func (w *world) must(token, request string, body any) reply {
	w.t.Helper()
	r := w.send(token, request, body)
	if r.status != http.StatusOK {
		w.t.Fatalf("%s: %d %s", request, r.status, r.body)
	}
	return r
}

// expect checks a request's failure, or with the empty code its success.
func (w *world) expect(code fault.Code, token, request string, body any) reply {
	w.t.Helper()
	r := w.send(token, request, body)
	if r.code != code {
		w.t.Errorf("%s %.200v: got %d %s, want the code %q", request, body, r.status, r.body, code)
	}
	return r
}
