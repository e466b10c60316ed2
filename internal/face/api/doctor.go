package api

import (
	"context"
	"net/http"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/doctor"
)

func (s *server) doctorRoutes() {
	route(s, "GET /doctor", "examine-installation", "Name each problem of this node and of every workspace, with its fix",
		func(ctx context.Context, scope change.Scope, _ *Outside) (*doctor.Report, error) {
			return s.Doctor.Installation(ctx, scope.Actor)
		})
	route(s, "GET /doctor", "examine-workspace", "Name each problem of a workspace, with its fix",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) (*doctor.Report, error) {
			return s.Doctor.Workspace(ctx, scope)
		})
	publicRoute(s, "POST /doctor/arrival", "examine-arrival", "Say what a proxy did wrong with this very request",
		func(r *http.Request, _ struct{}) (doctor.Arrival, error) { return s.Doctor.Arrival(r), nil })
}
