package people_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A row says who may use a route.
//
// The route is written as in the OpenAPI document, with ~ for the workspace's
// path, and with <thing> in place of each parameter. A <thing> may stand in the
// query and the body too; [things] makes it.
type row struct {
	route string
	need  change.Role
	body  string
	// then is the failure that someone who may use the route meets next, if any.
	then fault.Code
}

const (
	// anyone marks a route that needs no token.
	anyone = change.Stranger
	// member, outside a workspace, is any person.
	member   = change.Member
	admin    = change.Admin
	operator = change.Operator
)

var apiRows = []row{
	{route: "GET ~/connectors", need: member},
	{route: "GET ~/connectors/<connector>", need: member},
	{route: "GET ~/connectors/<connector>/tool?name=read", need: member},
	{route: "GET ~/tools", need: member},
	{route: "POST ~/connectors/check", need: admin, body: `{"url":"<server>"}`},
	{route: "POST ~/connectors/propose", need: operator, body: `{"command":"docker"}`, then: fault.Invalid},
	{route: "GET ~/starts", need: admin},
	{route: "POST ~/connectors/try", need: admin, body: `{"url":"<server>","tool":"read"}`},
	{route: "POST ~/connectors", need: admin, body: `{"url":"<server>","name":"<name>","provider":"<name>"}`},
	{route: "PATCH ~/connectors/<connector>", need: admin, body: `{"name":"<name>"}`},
	{route: "DELETE ~/connectors/<new-connector>", need: admin},
	{route: "POST ~/connectors/<connector>/test", need: admin},
	{route: "POST ~/connectors/<connector>/signin", need: admin, then: "needs_client"},
	{route: "POST ~/connectors/<connector>/reprobe", need: admin},
	{route: "POST ~/connectors/<connector>/accept", need: admin, body: `{}`},
	{route: "POST ~/connectors/<connector>/confirm-marks", need: admin, body: `{}`},
	{route: "PATCH ~/connectors/<connector>/tools", need: admin, body: `{"tools":["read"],"mode":"run"}`},
	{route: "POST ~/connectors/<connector>/try", need: admin, body: `{"tool":"read"}`},

	{route: "GET ~/accounts", need: member},
	{route: "DELETE ~/accounts/<connector>", need: member, then: fault.Conflict},
	{route: "GET ~/service-tokens", need: admin},
	{route: "POST ~/service-tokens", need: admin, body: `{"name":"<name>"}`},
	{route: "DELETE ~/service-tokens/<service>", need: admin},
	{route: "GET ~/return-addresses", need: admin},
	{route: "POST ~/return-addresses", need: operator, body: `{"url":"https://app.example/<name>"}`},
	{route: "POST ~/return-addresses/remove", need: operator, body: `{"url":"https://app.example/<nothing>"}`, then: fault.NotFound},

	{route: "GET ~/agents", need: admin},
	{route: "POST ~/agents", need: admin, body: `{"name":"<name>"}`},
	{route: "GET ~/agents/<agent>", need: admin},
	{route: "PATCH ~/agents/<agent>", need: admin, body: `{"rate_limit":"off"}`},
	{route: "DELETE ~/agents/<new-agent>", need: admin},
	{route: "GET ~/agents/<agent>/tokens", need: admin},
	{route: "POST ~/agents/<agent>/tokens", need: admin, body: `{}`},
	{route: "DELETE ~/agents/<agent>/tokens/<agent-token>", need: admin},
	{route: "POST ~/agents/<agent>/config", need: admin, body: `{"client":"json"}`},
	{route: "POST ~/agents/<agent>/explain", need: admin, body: `{}`},
	{route: "POST ~/agents/<agent>/call", need: admin, body: `{"tool":"crm_read"}`},

	{route: "GET ~/approvals", need: admin},
	{route: "GET ~/approvals/watch", need: admin},
	{route: "GET ~/approvals/<approval>", need: admin},
	{route: "POST ~/approvals/<approval>/approve", need: admin},
	{route: "POST ~/approvals/<approval>/deny", need: admin, body: `{}`},

	{route: "GET ~/followups", need: member},
	{route: "GET ~/followups/<bound>/<kind>", need: member},
	{route: "GET ~/followups/<bound>/<kind>/proposals", need: admin},
	{route: "POST ~/followups/<bound>/<kind>/preview", need: admin, body: `{"tool":"read"}`},
	{route: "PUT ~/followups/<bound>/<kind>/binding", need: admin, body: `{"tool":"read","value":"result.ids"}`},
	{route: "DELETE ~/followups/<bound>/<kind>/binding", need: admin},
	{route: "POST ~/followups/<bound>/<kind>/copy", need: admin, body: `{"to":"<bound>"}`},
	{route: "POST ~/followups/<bound>/<kind>/runs", need: member, body: `{"window":"1h"}`},
	{route: "GET ~/runs", need: member},
	{route: "GET ~/runs/<run>", need: member},
	// A member may do these to a run of their own.
	{route: "POST ~/runs/<run>/ship", need: admin},
	{route: "POST ~/runs/<run>/cancel", need: admin},

	{route: "GET ~/settings", need: member},
	{route: "PUT ~/settings/<setting>", need: admin, body: `{"value":"50"}`},
	{route: "GET ~/config", need: admin},
	{route: "POST ~/config/plan", need: admin, body: `{"file":"version: 1\nconnectors: {}"}`},
	{route: "POST ~/config/apply", need: admin, body: `{"file":"version: 1"}`},
	{route: "POST ~/config/apply", need: operator, body: `{"file":"version: 1\nhosts: [<name>.example]"}`},
	{route: "GET ~/hosts", need: admin},
	{route: "POST ~/hosts", need: operator, body: `{"host":"<name>.example"}`},
	{route: "POST ~/hosts/remove", need: operator, body: `{"host":"<host>"}`},
	{route: "GET ~/audit", need: admin},
	{route: "GET ~/audit/export", need: admin},
	{route: "GET ~/audit/usage", need: admin},
	{route: "GET ~/doctor", need: admin},
	{route: "GET ~/notices", need: admin},
	{route: "POST ~/notices", need: admin, body: `{"name":"<name>","url":"<webhook>"}`},
	{route: "POST ~/notices/<channel>/test", need: admin},
	{route: "DELETE ~/notices/<channel>", need: admin},

	{route: "GET ~/members", need: member},
	{route: "PUT ~/members/<person>", need: admin, body: `{"role":"admin"}`},
	{route: "DELETE ~/members/<person>", need: admin},
	{route: "GET ~/invitations", need: admin},
	{route: "POST ~/invitations", need: admin, body: `{}`},
	{route: "DELETE ~/invitations/<invitation>", need: admin},

	{route: "POST /login", need: anyone, body: `{"email":"operator@example.com","password":"` + password + `"}`},
	{route: "POST /doctor/arrival", need: anyone, body: `{}`},
	{route: "POST /links/show", need: anyone, body: `{"token":"<link>"}`},
	// A token is optional here, but one that is given must be a person's.
	{route: "POST /links/redeem", need: member, body: `{"token":"<link>"}`},
	{route: "GET /me", need: member},
	{route: "GET /me/tokens", need: member},
	{route: "POST /me/tokens", need: member, body: `{}`},
	{route: "DELETE /me/tokens/<nothing>", need: member, then: fault.NotFound},
	{route: "GET /me/grants", need: member},
	{route: "DELETE /me/grants/<nothing>", need: member, then: fault.NotFound},
	{route: "GET /workspaces", need: member},

	{route: "POST /links/setup", need: operator, then: fault.Conflict},
	{route: "GET /doctor", need: operator},
	{route: "GET /sso", need: operator},
	{route: "PUT /sso", need: operator, body: `{"issuer":"<webhook>","client_id":"<name>"}`, then: fault.Unsupported},
	{route: "DELETE /sso", need: operator},
	{route: "GET /people", need: operator},
	{route: "PATCH /people/<person>", need: operator, body: `{"operator":true}`},
	{route: "DELETE /people/<person>", need: operator},
	{route: "POST /people/<person>/reset", need: operator},
	{route: "POST /workspaces", need: operator, body: `{"name":"<name>"}`},
	{route: "DELETE /workspaces/<workspace>", need: operator},
	{route: "POST /backup", need: operator},
	{route: "GET /audit", need: operator},
	{route: "GET /audit/export", need: operator},

	// Last, since it ends the callers' tokens.
	{route: "POST /logout", need: member},
}

// Each of these is given to the gateway, and no member may see it.
const (
	pathCanary   = "canarypath"
	queryCanary  = "canaryquery"
	bearerCanary = "canary-bearer-7f3a91"
	headerCanary = "canary-header-7f3a91"
)

// A stage is a default workspace with something of everything in it.
type stage struct {
	*world

	// admin makes the things, with a token that no row ends.
	admin, agentToken string
	server, webhook   string
}

func newStage(w *world) *stage {
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	w.t.Cleanup(webhook.Close)
	server := mcptest.NewServer(w.t, mcptest.Options{Tools: []string{mcptest.Tool("read", true), mcptest.Tool("write", false)}})
	s := &stage{world: w, admin: w.operator.token, server: server.URL + "/" + pathCanary + "?team=" + queryCanary, webhook: webhook.URL + "/" + pathCanary}
	w.must(s.admin, "PUT "+home+"/settings/approval-hold", object{"value": "0s"})
	s.agentToken = w.must(s.admin, "POST "+home+"/agents", object{"name": "bot", "allow": []string{"*"}}).text("token")
	s.addConnector("crm")
	return s
}

func (s *stage) addConnector(name string) string {
	return s.make("/connectors", name, object{
		"name": name, "provider": name, "url": s.server, "bearer": bearerCanary, "headers": object{"X-Key": headerCanary},
	})
}

func (s *stage) make(collection, name string, body object) string {
	s.t.Helper()
	s.must(s.admin, "POST "+home+collection, body)
	return name
}

// things are made anew for each request that may use one up.
var things = map[string]func(*stage) string{
	"<name>":          func(*stage) string { return fresh("name") },
	"<nothing>":       func(*stage) string { return "nothing" },
	"<server>":        func(s *stage) string { return s.server },
	"<plain-server>":  func(s *stage) string { return strings.Split(s.server, "/"+pathCanary)[0] },
	"<asset>":         func(*stage) string { return "console.css" },
	"<webhook>":       func(s *stage) string { return s.webhook },
	"<setting>":       func(*stage) string { return "max-pending" },
	"<connector>":     func(*stage) string { return "crm" },
	"<new-connector>": func(s *stage) string { return s.addConnector(fresh("connector")) },
	"<agent>":         func(*stage) string { return "bot" },
	"<new-agent>":     func(s *stage) string { n := fresh("agent"); return s.make("/agents", n, object{"name": n}) },
	"<agent-token>": func(s *stage) string {
		return s.must(s.admin, "POST "+home+"/agents/bot/tokens", object{}).text("token_id")
	},
	"<host>": func(s *stage) string { n := fresh("host") + ".example"; return s.make("/hosts", n, object{"host": n}) },
	"<channel>": func(s *stage) string {
		n := fresh("hook")
		return s.make("/notices", n, object{"name": n, "url": s.webhook})
	},
	"<service>":    func(s *stage) string { n := fresh("service"); return s.make("/service-tokens", n, object{"name": n}) },
	"<person>":     func(s *stage) string { return s.add("default", "member").email },
	"<invitation>": func(s *stage) string { return s.must(s.admin, "POST "+home+"/invitations", object{}).text("id") },
	"<link>":       func(s *stage) string { return s.invite(s.operator, s.addWorkspace(), "member", "") },
	"<workspace>":  func(s *stage) string { return s.addWorkspace() },
	"<approval>":   (*stage).waitingCall,
	"<kind>":       func(*stage) string { return "no-new-alerts" },
	"<bound>":      (*stage).boundConnector,
	"<run>": func(s *stage) string {
		return s.must(s.admin, "POST "+home+"/followups/"+s.boundConnector()+"/no-new-alerts/runs", object{"window": "1h", "wait_for_ship": true}).text("id")
	},
}

func (s *stage) boundConnector() string {
	name := fresh("monitor")
	s.make("/connectors", name, object{"name": name, "provider": "monitor", "category": "observability", "url": s.server, "bearer": bearerCanary})
	s.must(s.admin, "PUT "+home+"/followups/"+name+"/no-new-alerts/binding", object{"tool": "read", "value": "[]"})
	return name
}

func (s *stage) waitingCall() (id string) {
	marker := `"` + fresh("call") + `"`
	s.Client(s.agentToken, mcptest.Modern).Call("crm_write", `{"n":`+marker+`}`)
	testenv.Eventually(s.t, "the call to wait", func() bool {
		var calls []struct {
			ID        string
			Arguments json.RawMessage
		}
		s.must(s.admin, "GET "+home+"/approvals", nil).into(&calls)
		for _, call := range calls {
			if strings.Contains(string(call.Arguments), marker) {
				id = call.ID
			}
		}
		return id != ""
	})
	return id
}

var thingOrParameter = regexp.MustCompile(`<[a-z-]+>|\{[a-z_]+\}`)

// withThings makes the things that a text names, and puts them in their places.
func (s *stage) withThings(text string) string {
	return thingOrParameter.ReplaceAllStringFunc(text, func(thing string) string {
		if things[thing] == nil {
			s.t.Fatalf("%s: there is no such thing as %s", text, thing)
		}
		return things[thing](s)
	})
}

// fill makes a row's things, and returns its request and its body.
func (s *stage) fill(r row) (request string, body any) {
	if r.body != "" {
		body = json.RawMessage(s.withThings(r.body))
	}
	return strings.Replace(s.withThings(r.route), "~", home, 1), body
}

// checkHidden fails if an answer shows a caller what they may not see.
func (s *stage) checkHidden(r row, c caller, got reply) {
	s.t.Helper()
	hidden := []string{bearerCanary, headerCanary, s.agentToken, "argon2"}
	if c.role < change.Admin {
		hidden = append(hidden, pathCanary, queryCanary)
	}
	for _, canary := range hidden {
		if strings.Contains(got.body, canary) {
			s.t.Errorf("%s shows %s to %s: %s", r.route, canary, c.name, got.body)
		}
	}
}

// A caller has a token, and a role in the default workspace.
type caller struct {
	name, token string
	role        change.Role
	isPerson    bool
}

// callers are in rising order, so those who are refused come first.
func (s *stage) callers() []caller {
	bare := s.setOperator(s.add(s.addWorkspace(), "member"), true) // An operator with no role in the workspace.
	return []caller{
		{name: "a stranger"},
		{name: "a stranger with a made-up token", token: "twp_" + strings.Repeat("a", 43)},
		{name: "an agent", token: s.agentToken},
		{name: "a console session", token: s.signIn(s.operator)},
		{name: "the data folder", token: s.folderCredential()},
		{"an owner of another workspace", s.add(s.addWorkspace(), "owner").token, change.Stranger, true},
		{"a member", s.add("default", "member").token, change.Member, true},
		{"an admin", s.add("default", "admin").token, change.Admin, true},
		{"an owner", s.add("default", "owner").token, change.Owner, true},
		{"an operator", bare.token, change.Operator, true},
	}
}

// refusal is what a caller must be told, or "" if they may use the route.
func (r row) refusal(c caller) fault.Code {
	inWorkspace := strings.Contains(r.route, "~")
	switch {
	case r.need == anyone:
		return ""
	case !c.isPerson:
		return fault.Unauthenticated
	case inWorkspace && c.role == change.Stranger:
		return fault.NotFound
	case max(c.role, change.Member) < r.need:
		return fault.Forbidden
	}
	return ""
}

// byDesign are the answers that differ from what a row's role implies.
var byDesign = map[[2]string]fault.Code{
	// Without a person's token one is a newcomer, who must give a password.
	{"POST /links/redeem", "a stranger"}:      fault.Invalid,
	{"POST /links/redeem", "the data folder"}: fault.Invalid,
	// Whoever has the folder can read the store anyway.
	{"POST /backup", "the data folder"}: "",
}

func TestEveryRouteForEveryCaller(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newStage(w)
		callers := s.callers()
		for _, r := range apiRows {
			request, body := s.fill(r)
			usedUp := false
			for _, c := range callers {
				if usedUp {
					request, body = s.fill(r)
				}
				refusal, designed := byDesign[[2]string{r.route, c.name}]
				if !designed {
					refusal = r.refusal(c)
				}
				got := s.send(c.token, request, body)
				if want := cmp.Or(refusal, r.then); got.code != want {
					t.Errorf("%s by %s: got %d %.300s, want the code %q", r.route, c.name, got.status, got.body, want)
				}
				// The first who may gets the thing that the others were refused, which shows it untouched.
				usedUp = refusal == "" && r.need != anyone
				s.checkHidden(r, c, got)
			}
		}
	})
}

func TestTheTableHasEveryRoute(t *testing.T) {
	t.Parallel()
	shape := func(route string) string {
		route, _, _ = strings.Cut(strings.Replace(route, "~", "/workspaces/{workspace}", 1), "?")
		return thingOrParameter.ReplaceAllString(route, "{}")
	}
	var document struct{ Paths map[string]object }
	newWorld(t).must("", "GET /openapi.json", nil).into(&document)
	var documented []string
	for path, methods := range document.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			documented = append(documented, shape(route))
			if !slices.ContainsFunc(apiRows, func(r row) bool { return shape(r.route) == shape(route) }) {
				t.Errorf("%s has no row in apiRows", route)
			}
		}
	}
	for _, r := range apiRows {
		if !slices.Contains(documented, shape(r.route)) {
			t.Errorf("%s is not in the OpenAPI document", r.route)
		}
	}
}

func TestMembersSeeNoAddressInAFailure(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		var broken atomic.Bool
		server := mcptest.NewServer(t, mcptest.Options{Intercept: func(rw http.ResponseWriter, r *mcptest.Request) bool {
			if broken.Load() {
				rw.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(rw).Encode(object{"jsonrpc": "2.0", "id": r.ID, "error": object{"code": -32000, "message": "nothing at " + r.HTTP.RequestURI}})
			}
			return broken.Load()
		}})
		w.must(w.operator.token, "POST "+home+"/connectors", object{"name": "crm", "url": server.URL + "/" + pathCanary + "?team=" + queryCanary})
		broken.Store(true)
		w.send(w.operator.token, "POST "+home+"/connectors/crm/reprobe", nil)
		p := w.add("default", "member")
		for _, request := range []string{"GET " + home + "/connectors", "GET " + home + "/connectors/crm"} {
			if body := w.must(p.token, request, nil).body; !strings.Contains(body, `"failing"`) || strings.Contains(body, "canary") {
				t.Errorf("%s: want a failing connector without its path, got %s", request, body)
			}
		}
	})
}
