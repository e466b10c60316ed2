package people_test

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/outbound/signin"
)

const pastedServer = "paste=<plain-server>&address=<plain-server>&server=0"

// consoleRows go on from apiRows. A body here is a form.
var consoleRows = []row{
	{route: "GET /static/<asset>", need: anyone},
	{route: "GET /login", need: anyone},
	{route: "POST /login", need: anyone, body: "email=operator@example.com&password=" + password},
	{route: "GET /login/sso", need: anyone, then: fault.NotFound},
	{route: "GET /login/sso/callback", need: anyone, then: fault.NotFound},
	{route: "GET /join/<link>", need: anyone},
	{route: "POST /join/<nothing>", need: anyone, then: fault.NotFound},
	{route: "GET " + signin.LinkPath + "<nothing>", need: anyone, then: fault.NotFound},
	{route: "GET " + signin.CallbackPath, need: anyone, then: fault.NotFound},
	{route: "GET " + signin.MetadataPath, need: anyone, then: fault.NotFound},

	{route: "GET /", need: member},
	{route: "GET /account", need: member},
	{route: "POST /account/password", need: member, body: "old=" + password + "&password=short", then: fault.Invalid},
	{route: "POST /account/tokens", need: member},
	{route: "POST /account/tokens/<nothing>/revoke", need: member, then: fault.NotFound},
	{route: "POST /account/grants/<nothing>/revoke", need: member, then: fault.NotFound},
	{route: "GET /oauth/authorize", need: member, then: fault.Invalid},
	{route: "POST /oauth/authorize", need: member, body: "do=allow", then: fault.Invalid},
	{route: "GET /installation", need: operator},
	{route: "POST /installation/workspaces", need: operator, body: "name=<name>"},
	{route: "POST /installation/workspaces/<workspace>/remove", need: operator},
	{route: "POST /installation/backup", need: operator},
	{route: "POST /installation/sso", need: operator, body: "issuer=<webhook>&client-id=<name>", then: fault.Unsupported},
	{route: "POST /installation/sso/remove", need: operator},
	{route: "POST /installation/people/<person>", need: operator},
	{route: "POST /installation/people/<person>", need: operator, body: "do=promote"},
	{route: "POST /installation/people/<person>", need: operator, body: "do=remove"},

	{route: "GET ~/connectors", need: member},
	{route: "GET ~/connectors/<connector>", need: member},
	{route: "GET ~/connectors/<connector>/tool?tool=read", need: member},
	{route: "GET ~/add", need: admin},
	{route: "GET ~/starts", need: admin},
	{route: "POST ~/add/read", need: admin, body: pastedServer},
	{route: "POST ~/add/check", need: admin, body: pastedServer},
	{route: "POST ~/add/try", need: admin, body: pastedServer + "&try=read"},
	{route: "POST ~/add", need: admin, body: pastedServer + "&name=<name>&provider=<name>"},
	{route: "POST ~/connectors/<connector>", need: admin, body: "name=<name>"},
	{route: "POST ~/connectors/<new-connector>/credential", need: admin, body: "credential=none"},
	{route: "POST ~/connectors/<connector>/local", need: admin, then: fault.Invalid},
	{route: "POST ~/connectors/<connector>/test", need: admin},
	{route: "POST ~/connectors/<connector>/reprobe", need: admin},
	{route: "POST ~/connectors/<connector>/accept", need: admin},
	{route: "POST ~/connectors/<connector>/confirm-marks", need: admin},
	{route: "POST ~/connectors/<connector>/signin", need: admin, then: "needs_client"},
	{route: "POST ~/connectors/<new-connector>/remove", need: admin},
	{route: "POST ~/connectors/<connector>/tools", need: admin, body: "which=all&q=read&do=mode:run"},
	{route: "POST ~/connectors/<connector>/tool?tool=read", need: admin, body: "do=mode:run"},
	{route: "POST ~/connectors/<connector>/try", need: admin, body: "try=read&filled=on"},
	{route: "GET ~/accounts", need: member},
	{route: "POST ~/accounts/<connector>", need: member, then: fault.Conflict},

	{route: "GET ~/approvals", need: admin},
	{route: "POST ~/approvals", need: admin, body: "more=on"},
	{route: "GET ~/approvals/<approval>", need: admin},
	{route: "POST ~/approvals/<approval>", need: admin, body: "answer=approve"},
	{route: "POST ~/approvals/<approval>", need: admin, body: "answer=deny"},
	{route: "GET ~/live", need: admin},

	{route: "GET ~/agents", need: admin},
	{route: "POST ~/agents", need: admin, body: "name=<name>"},
	{route: "GET ~/agents/<agent>", need: admin},
	{route: "POST ~/agents/<agent>", need: admin, body: "rate-limit=off"},
	{route: "POST ~/agents/<agent>/config", need: admin, body: "client=json"},
	{route: "POST ~/agents/<agent>/tokens/<agent-token>/revoke", need: admin},
	{route: "POST ~/agents/<new-agent>/remove", need: admin},

	{route: "GET ~/followups", need: member},
	{route: "GET ~/followups/<bound>/<kind>", need: member},
	{route: "POST ~/followups/<bound>/<kind>/preview", need: admin, body: "tool=read"},
	{route: "POST ~/followups/<bound>/<kind>/bind", need: admin, body: "tool=read&value=result.ids"},
	{route: "POST ~/followups/<bound>/<kind>/unbind", need: admin},
	{route: "POST ~/followups/<bound>/<kind>/copy", need: admin, body: "to=<bound>"},
	{route: "POST ~/followups/<bound>/<kind>/start", need: member, body: "window=1h"},
	{route: "GET ~/runs/<run>", need: member},
	{route: "POST ~/runs/<run>/ship", need: admin},
	{route: "POST ~/runs/<run>/cancel", need: admin},

	{route: "GET ~/activity", need: admin},
	{route: "GET ~/activity/export?format=csv", need: admin},
	{route: "GET ~/settings", need: member},
	{route: "POST ~/settings", need: admin, body: "setting=<setting>&value=50"},
	{route: "GET ~/settings/config", need: admin},
	{route: "GET ~/settings/config/export", need: admin},
	{route: "POST ~/settings/config", need: admin, body: "file=version:+1"},
	{route: "GET ~/settings/doctor", need: admin},
	{route: "GET ~/settings/notices", need: admin},
	{route: "POST ~/settings/notices", need: admin, body: "name=<name>&url=<webhook>"},
	{route: "POST ~/settings/notices/<channel>", need: admin},
	{route: "POST ~/settings/notices/<channel>", need: admin, body: "do=remove"},
	{route: "GET ~/settings/members", need: member},
	{route: "POST ~/settings/members/<person>", need: admin, body: "role=admin"},
	{route: "POST ~/settings/members/<person>", need: admin},
	{route: "POST ~/settings/invitations", need: admin},
	{route: "POST ~/settings/invitations/<invitation>/cancel", need: admin},
	{route: "GET ~/settings/hosts", need: admin},
	{route: "POST ~/settings/hosts", need: operator, body: "host=<name>.example"},
	{route: "POST ~/settings/hosts", need: operator, body: "allow=<name>.example"},
	{route: "POST ~/settings/hosts", need: operator, body: "host=<host>&remove=on"},
	{route: "GET ~/settings/services", need: admin},
	{route: "POST ~/settings/services", need: admin, body: "name=<name>"},
	{route: "POST ~/settings/services", need: admin, body: "remove=<service>"},
	{route: "POST ~/settings/returns", need: operator, body: "url=https://app.example/<name>"},

	// Last, since it ends the callers' sessions.
	{route: "POST /logout", need: anyone},
}

// visitors are the callers as browsers. Each person has a session, and every other token stands where one would.
func (s *stage) visitors() []caller {
	all := slices.DeleteFunc(s.callers(), func(c caller) bool { return c.name == "a console session" })
	for i, c := range all {
		if c.isPerson {
			all[i].token = s.signIn(s.holder(c.token))
		}
	}
	return slices.Insert(all, 0, caller{name: "an operator's API token", token: s.admin})
}

var failureCode = regexp.MustCompile(`role="alert" data-code="(\w+)"`)

// browse sends a row's request as a page does, with the headers given as name and value in turn.
func (s *stage) browse(session, request, form string, headers ...string) reply {
	s.t.Helper()
	method, target, _ := strings.Cut(strings.Replace(request, "~", "/w/default", 1), " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.LocalURL+target, strings.NewReader(form))
	s.ok(err)
	headers = append(headers, "Content-Type", "application/x-www-form-urlencoded", "Hx-Request", "true", "Authorization", "Bearer "+session)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Header.Set("Cookie", console.SessionCookie+"="+session)
	resp, err := http.DefaultClient.Do(req)
	s.ok(err)
	defer resp.Body.Close()
	r := reply{w: s.world, status: resp.StatusCode}
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		content, err := io.ReadAll(resp.Body)
		s.ok(err)
		r.body = string(content)
	}
	switch found := failureCode.FindStringSubmatch(r.body); {
	case strings.HasPrefix(resp.Header.Get("Hx-Redirect"), "/login") && target != "/logout":
		r.code = fault.Unauthenticated
	case r.status != http.StatusOK && found != nil:
		r.code = fault.Code(found[1])
	case r.status != http.StatusOK:
		r.code = fault.Code(resp.Status)
	}
	return r
}

func TestEveryConsoleRouteForEveryCaller(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newStage(w)
		visitors := s.visitors()
		for _, r := range consoleRows {
			var request, form string
			usedUp := true
			for _, c := range visitors {
				if usedUp {
					request, form = s.withThings(r.route), s.withThings(r.body)
				}
				got := s.browse(c.token, request, form)
				if want := cmp.Or(r.refusal(c), r.then); got.code != want {
					t.Errorf("%s by %s: got %d %.300s, want the code %q", r.route, c.name, got.status, got.body, want)
				}
				usedUp = r.refusal(c) == "" && r.need != anyone
				s.checkHidden(r, c, got)
			}
		}
	})
}

func TestPostsFromAnotherSiteAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setUp()
	s := newStage(w)
	session, before := s.signIn(s.operator), len(s.log(home))
	for _, r := range consoleRows {
		if !strings.HasPrefix(r.route, "POST ") {
			continue
		}
		request := thingOrParameter.ReplaceAllString(r.route, "crm")
		for _, from := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"}} {
			if got := s.browse(session, request, r.body, from...); got.status != http.StatusForbidden {
				t.Errorf("%s with %q: got %d %.200s", r.route, from, got.status, got.body)
			}
		}
	}
	if added := s.log(home)[before:]; len(added) > 0 {
		t.Errorf("the refused posts did %q", added)
	}
	if got := s.browse(session, "POST ~/connectors/crm/test", "", "Sec-Fetch-Site", "same-origin", "Origin", s.LocalURL); got.code != "" {
		t.Errorf("a post from the console itself: %d %s", got.status, got.body)
	}
}

func TestTheTableHasEveryConsoleRoute(t *testing.T) {
	t.Parallel()
	shape := func(route string) string {
		route, _, _ = strings.Cut(strings.Replace(strings.TrimSuffix(route, "{$}"), "~", "/w/{workspace}", 1), "?")
		return thingOrParameter.ReplaceAllString(route, "{}")
	}
	for _, route := range console.Routes() {
		if !slices.ContainsFunc(consoleRows, func(r row) bool { return shape(r.route) == shape(route.Pattern) }) {
			t.Errorf("%s has no row in consoleRows", route.Pattern)
		}
	}
	for _, r := range consoleRows {
		if !slices.ContainsFunc(console.Routes(), func(route console.Route) bool { return shape(r.route) == shape(route.Pattern) }) {
			t.Errorf("%s is not a route of the console", r.route)
		}
	}
}
