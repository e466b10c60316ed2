package api

import (
	"context"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/notice"
	"github.com/toolwicket/toolwicket/internal/work/workspace"
)

// A SettingValue is the new value of a setting.
type SettingValue struct {
	Value string `json:"value" doc:"The word default resets it."`
}

// AuditFilter selects audit entries.
type AuditFilter struct {
	Action    string    `query:"action"`
	Agent     string    `query:"agent"`
	Connector string    `query:"connector"`
	Tool      string    `query:"tool"`
	Outcome   string    `query:"outcome"`
	Since     time.Time `query:"since"`
	Until     time.Time `query:"until"`
	After     string    `query:"after" doc:"The id of the last entry of the previous page."`
}

func (f AuditFilter) filter() audit.Filter {
	return audit.Filter{Action: f.Action, Agent: f.Agent, Connector: f.Connector, Tool: f.Tool, Outcome: f.Outcome, Since: f.Since, Until: f.Until, After: f.After}
}

// An AuditPage selects the newest of them.
type AuditPage struct {
	AuditFilter
	Limit int `query:"limit" default:"50" minimum:"1" maximum:"10000"`
}

func (p AuditPage) filter() audit.Filter {
	f := p.AuditFilter.filter()
	f.NewestFirst, f.Limit = true, p.Limit
	return f
}

func (s *server) workspaceRoutes() {
	route(s, "GET /settings", "list-settings", "List the settings",
		func(_ context.Context, scope change.Scope, _ *InWorkspace) ([]workspace.Setting, error) {
			return s.Workspaces.Settings(scope)
		})
	route(s, "PUT /settings/{name}", "set-setting", "Change a setting",
		func(ctx context.Context, scope change.Scope, in *NamedWith[SettingValue]) (*workspace.Setting, error) {
			return s.Workspaces.Set(ctx, scope, in.Name, in.Body.Value)
		})

	route(s, "GET /hosts", "list-hosts", "List the outbound allowlist",
		func(_ context.Context, scope change.Scope, _ *InWorkspace) ([]workspace.Host, error) {
			return s.Workspaces.Hosts(scope)
		})
	route(s, "POST /hosts", "allow-host", "Add to the outbound allowlist",
		func(ctx context.Context, scope change.Scope, in *With[workspace.Host]) (*workspace.Host, error) {
			return s.Workspaces.AllowHost(ctx, scope, in.Body)
		})
	route(s, "POST /hosts/remove", "remove-host", "Remove from the outbound allowlist",
		func(ctx context.Context, scope change.Scope, in *With[workspace.Host]) (*workspace.Host, error) {
			return s.Workspaces.RemoveHost(ctx, scope, in.Body)
		})

	type auditPage struct {
		InWorkspace
		AuditPage
	}
	route(s, "GET /audit", "list-audit", "List audit entries, newest first",
		func(ctx context.Context, scope change.Scope, in *auditPage) (page []*audit.Entry, err error) {
			err = s.Workspaces.Audit(ctx, scope, in.filter(), func(e *audit.Entry) error { page = append(page, e); return nil })
			return page, err
		})
	type auditExport struct {
		InWorkspace
		AuditFilter
	}
	stream[auditExport, audit.Entry](s, "GET /audit/export", "export-audit", "Export audit entries, oldest first",
		func(ctx context.Context, scope change.Scope, in *auditExport, write lineWriter) error {
			return s.Workspaces.Audit(ctx, scope, in.filter(), func(e *audit.Entry) error { return write(e) })
		})

	route(s, "GET /audit/usage", "usage", "Sum up each connector's calls, errors and latency over the last day",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) ([]*audit.Usage, error) {
			return s.Workspaces.Usage(ctx, scope)
		})

	route(s, "GET /notices", "list-channels", "List where notices go",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) ([]notice.Channel, error) {
			return s.Notices.List(ctx, scope)
		})
	route(s, "POST /notices", "add-channel", "Send notices to a webhook or to Slack",
		func(ctx context.Context, scope change.Scope, in *With[notice.NewChannel]) (*notice.Channel, error) {
			return s.Notices.Add(ctx, scope, in.Body)
		})
	route(s, "POST /notices/{name}/test", "test-channel", "Send a test notice",
		func(ctx context.Context, scope change.Scope, in *Named) (Done, error) {
			return done(s.Notices.Test(ctx, scope, in.Name))
		})
	route(s, "DELETE /notices/{name}", "remove-channel", "Stop sending notices somewhere",
		func(ctx context.Context, scope change.Scope, in *Named) (Done, error) {
			return done(s.Notices.Remove(ctx, scope, in.Name))
		})
}
