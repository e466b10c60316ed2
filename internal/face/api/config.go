package api

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/configfile"
)

type withFile struct {
	InWorkspace
	Body configfile.Request
}

// maxBody has room for the largest file, once JSON has escaped its quotes and line ends.
func (withFile) maxBody() int64 { return configfile.MaxFile * 3 / 2 }

func (s *server) configRoutes() {
	route(s, "GET /config", "export-config", "Export the configuration as a YAML file",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) (*configfile.Export, error) {
			return s.Configs.Export(ctx, scope)
		})
	route(s, "POST /config/plan", "plan-config", "See what applying a file would change",
		func(ctx context.Context, scope change.Scope, in *withFile) (*configfile.Plan, error) {
			return s.Configs.Plan(ctx, scope, in.Body)
		})
	route(s, "POST /config/apply", "apply-config", "Apply a file, whole or not at all",
		func(ctx context.Context, scope change.Scope, in *withFile) (*configfile.Plan, error) {
			return s.Configs.Apply(ctx, scope, in.Body)
		})
}
