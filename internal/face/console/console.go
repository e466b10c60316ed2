// Package console serves the web pages for people.
//
// Pages are rendered here and load nothing from elsewhere. A handler only
// translates between a form and the services that the API calls too. A failed
// form gets back only its failure, so what was typed stays in the browser and
// no secret is ever echoed.
package console

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/outbound/signin"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/consent"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -include-version=false

// Config is what the console needs.
type Config struct {
	api.Services

	PublicURL string
	Log       *slog.Logger
}

// A Route is one thing that the console serves.
type Route struct {
	Pattern string
	// Public routes need no session.
	Public bool

	handle func(*request) error
}

func public(pattern string, handle func(*request) error) Route  { return Route{pattern, true, handle} }
func private(pattern string, handle func(*request) error) Route { return Route{pattern, false, handle} }

// Routes lists them all. The services check the roles.
func Routes() []Route {
	return []Route{
		public("GET /static/{file}", (*request).static),
		public("GET /login", (*request).loginPage),
		public("POST /login", (*request).login),
		public("GET "+identity.SSOPath, (*request).beginSignOn),
		public("GET "+identity.SSOCallbackPath, (*request).finishSignOn),
		public("POST /logout", (*request).logout),
		public("GET /join/{token}", (*request).joinPage),
		public("POST /join/{token}", (*request).join),
		public("GET "+signin.LinkPath+"{token}", (*request).openSignIn),
		public("GET "+signin.CallbackPath, (*request).finishSignIn),
		public("GET "+signin.MetadataPath, (*request).clientMetadata),

		private("GET /{$}", (*request).home),
		private("GET "+consent.AuthorizePath, (*request).consentPage),
		private("POST "+consent.AuthorizePath, (*request).answerClient),
		private("GET /account", (*request).accountPage),
		private("POST /account/password", (*request).changePassword),
		private("POST /account/tokens", (*request).addPersonalToken),
		private("POST /account/tokens/{id}/revoke", (*request).revokePersonalToken),
		private("POST /account/grants/{id}/revoke", (*request).revokeGrant),
		private("GET /installation", (*request).installationPage),
		private("POST /installation/workspaces", (*request).addWorkspace),
		private("POST /installation/workspaces/{id}/remove", (*request).removeWorkspace),
		private("POST /installation/backup", (*request).downloadBackup),
		private("POST /installation/sso", (*request).setProvider),
		private("POST /installation/sso/remove", (*request).removeProvider),
		private("POST /installation/people/{id}", (*request).editPerson),

		private("GET /w/{workspace}/connectors", (*request).connectorsPage),
		private("GET /w/{workspace}/accounts", (*request).ownAccountsPage),
		private("POST /w/{workspace}/accounts/{name}", (*request).signOutOfConnector),
		private("GET /w/{workspace}/add", (*request).addPage),
		private("POST /w/{workspace}/add/read", (*request).readPaste),
		private("POST /w/{workspace}/add/check", (*request).checkDraft),
		private("POST /w/{workspace}/add/try", (*request).tryDraft),
		private("POST /w/{workspace}/add", (*request).addConnector),
		private("GET /w/{workspace}/starts", (*request).starts),
		private("GET /w/{workspace}/connectors/{name}", (*request).connectorPage),
		private("POST /w/{workspace}/connectors/{name}", (*request).editConnector),
		private("POST /w/{workspace}/connectors/{name}/credential", (*request).replaceCredential),
		private("POST /w/{workspace}/connectors/{name}/local", (*request).editLocal),
		private("POST /w/{workspace}/connectors/{name}/test", (*request).testConnector),
		private("POST /w/{workspace}/connectors/{name}/reprobe", (*request).reprobe),
		private("POST /w/{workspace}/connectors/{name}/accept", (*request).accept),
		private("POST /w/{workspace}/connectors/{name}/confirm-marks", (*request).confirmMarks),
		private("POST /w/{workspace}/connectors/{name}/signin", (*request).beginSignIn),
		private("POST /w/{workspace}/connectors/{name}/remove", (*request).removeConnector),
		private("POST /w/{workspace}/connectors/{name}/tools", (*request).editTools),
		private("GET /w/{workspace}/connectors/{name}/tool", (*request).toolPanel),
		private("POST /w/{workspace}/connectors/{name}/tool", (*request).editTool),
		private("POST /w/{workspace}/connectors/{name}/try", (*request).tryTool),

		private("GET /w/{workspace}/approvals", (*request).approvalsPage),
		private("POST /w/{workspace}/approvals", (*request).approvalUpdates),
		private("GET /w/{workspace}/approvals/{id}", (*request).approvalPage),
		private("POST /w/{workspace}/approvals/{id}", (*request).answer),
		private("GET /w/{workspace}/live", (*request).live),

		private("GET /w/{workspace}/agents", (*request).agentsPage),
		private("POST /w/{workspace}/agents", (*request).addAgent),
		private("GET /w/{workspace}/agents/{name}", (*request).agentPage),
		private("POST /w/{workspace}/agents/{name}", (*request).editAgent),
		private("POST /w/{workspace}/agents/{name}/config", (*request).makeConfig),
		private("POST /w/{workspace}/agents/{name}/tokens/{id}/revoke", (*request).revokeToken),
		private("POST /w/{workspace}/agents/{name}/remove", (*request).removeAgent),

		private("GET /w/{workspace}/followups", (*request).followupsPage),
		private("GET /w/{workspace}/followups/{name}/{kind}", (*request).followupPage),
		private("POST /w/{workspace}/followups/{name}/{kind}/preview", (*request).previewBinding),
		private("POST /w/{workspace}/followups/{name}/{kind}/bind", (*request).bind),
		private("POST /w/{workspace}/followups/{name}/{kind}/unbind", (*request).unbind),
		private("POST /w/{workspace}/followups/{name}/{kind}/copy", (*request).copyBinding),
		private("POST /w/{workspace}/followups/{name}/{kind}/start", (*request).startRun),
		private("GET /w/{workspace}/runs/{id}", (*request).runPage),
		private("POST /w/{workspace}/runs/{id}/ship", (*request).shipRun),
		private("POST /w/{workspace}/runs/{id}/cancel", (*request).cancelRun),

		private("GET /w/{workspace}/activity", (*request).activityPage),
		private("GET /w/{workspace}/activity/export", (*request).exportActivity),

		private("GET /w/{workspace}/settings", (*request).limitsPage),
		private("POST /w/{workspace}/settings", (*request).setSetting),
		private("GET /w/{workspace}/settings/notices", (*request).noticesPage),
		private("POST /w/{workspace}/settings/notices", (*request).addChannel),
		private("POST /w/{workspace}/settings/notices/{name}", (*request).editChannel),
		private("GET /w/{workspace}/settings/members", (*request).membersPage),
		private("POST /w/{workspace}/settings/members/{id}", (*request).editMember),
		private("POST /w/{workspace}/settings/invitations", (*request).invite),
		private("POST /w/{workspace}/settings/invitations/{id}/cancel", (*request).cancelInvitation),
		private("GET /w/{workspace}/settings/services", (*request).servicesPage),
		private("POST /w/{workspace}/settings/services", (*request).editServiceToken),
		private("POST /w/{workspace}/settings/returns", (*request).editReturnAddress),
		private("GET /w/{workspace}/settings/config", (*request).configPage),
		private("GET /w/{workspace}/settings/config/export", (*request).exportConfig),
		private("POST /w/{workspace}/settings/config", (*request).applyConfig),
		private("GET /w/{workspace}/settings/doctor", (*request).doctorPage),
		private("GET /w/{workspace}/settings/hosts", (*request).hostsPage),
		private("POST /w/{workspace}/settings/hosts", (*request).editHost),
	}
}

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxForm has room for the largest paste, percent-encoded, and a review's choices.
	maxForm = 8 << 20
)

// New returns the console.
func New(c Config) http.Handler {
	mux := http.NewServeMux()
	for _, route := range Routes() {
		mux.Handle(route.Pattern, c.handler(route))
	}
	mux.Handle("/.well-known/", http.NotFoundHandler()) // A page here would make clients ignore their token.
	mux.Handle("/", c.handler(public("", func(q *request) error {
		f := fault.New(fault.NotFound, "There is no such page.").Then("Check the address. For an MCP client it is %s/mcp.", c.PublicURL)
		if !strings.Contains(q.r.Header.Get("Accept"), "text/event-stream") {
			return f
		}
		http.Error(q.w, f.Error(), http.StatusNotFound) // Such a client shows the body to its user.
		return nil
	})))
	protected := http.NewCrossOriginProtection()
	_ = protected.AddTrustedOrigin(c.PublicURL) // It was made from a parsed address.
	return protected.Handler(mux)
}

// A request is one from a person's browser.
type request struct {
	*Config

	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context //nolint:containedctx // It is one request.
	// scope has no actor on a public route, and no workspace outside one.
	scope change.Scope
}

func (c *Config) handler(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Referrer-Policy", "same-origin") // Links hold tokens. With no-referrer, posts would name no origin.
		h.Set("Cache-Control", "no-store")
		q := &request{Config: c, w: w, r: r, ctx: r.Context(), scope: change.Scope{Workspace: r.PathValue("workspace")}}
		if err := q.serve(route); err != nil {
			q.fail(err)
		}
	}
}

func (q *request) serve(route Route) error {
	// The form that leads to a page may have gone to another node.
	if !strings.HasPrefix(q.r.URL.Path, "/static/") {
		if err := q.People.Changes.Snapshots.CatchUp(q.ctx); err != nil {
			return err
		}
	}
	if !route.Public {
		actor, err := q.signedIn()
		if err != nil {
			return err
		}
		if actor == nil {
			return q.toLogin()
		}
		q.scope.Actor = *actor
	}
	q.r.Body = http.MaxBytesReader(q.w, q.r.Body, maxForm)
	if err := q.r.ParseForm(); err != nil {
		return fault.New(fault.Invalid, "The form is larger than %d MiB, or could not be read.", maxForm>>20).Then("Send less at once.")
	}
	return route.handle(q)
}

func (q *request) form(name string) string { return strings.TrimSpace(q.r.Form.Get(name)) }

// verbatim is form for a value whose spaces count, such as a password.
func (q *request) verbatim(name string) string { return q.r.Form.Get(name) }

func (q *request) checked(name string) bool { return q.form(name) == "on" }

func (q *request) name() string { return q.r.PathValue("name") }
func (q *request) id() string   { return q.r.PathValue("id") }

// fromHTMX reports whether the answer goes into a page that is already open.
func (q *request) fromHTMX() bool { return q.r.Header.Get("Hx-Request") == "true" }

// at returns a path in the request's workspace.
func (q *request) at(segments ...string) string { return pathIn(q.scope.Workspace, segments...) }

func pathIn(workspace string, segments ...string) string {
	path := "/w/" + url.PathEscape(workspace)
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

var failureTitles = map[fault.Code]string{
	fault.NotFound: "Nothing is here", fault.Forbidden: "Not allowed", fault.Unauthenticated: "Not signed in", fault.RateLimited: "Too many tries",
}

// fail shows a failure beside the form that caused it, or as a page.
func (q *request) fail(err error) {
	f, status := fault.From(err), api.StatusOf(err)
	if f.Code == fault.Internal && !errors.Is(err, context.Canceled) {
		q.Log.Error("A console request failed", "error", err)
	}
	if q.fromHTMX() {
		_ = q.render(status, q.failureNote(f)) // If this fails, the browser has gone.
	} else {
		_ = q.render(status, plainPage(cmp.Or(failureTitles[f.Code], "That did not work"), deadEnd(f)))
	}
}
