package workspace

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
)

// AuditPage returns one page of a workspace's audit entries, and where the next begins.
func (s *Service) AuditPage(ctx context.Context, scope change.Scope, f audit.Filter) (page []*audit.Entry, next string, err error) {
	if _, err := s.Changes.Read(scope, change.Admin); err != nil {
		return nil, "", err
	}
	return s.Changes.Audit.Page(ctx, scope.Workspace, f)
}

// Usage returns the calls, errors and latency of each connector over the last day.
func (s *Service) Usage(ctx context.Context, scope change.Scope) ([]*audit.Usage, error) {
	if _, err := s.Changes.Read(scope, change.Admin); err != nil {
		return nil, err
	}
	return s.Changes.Audit.Usage(ctx, scope.Workspace)
}
