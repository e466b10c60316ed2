package followup

import (
	"context"
	"fmt"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/verdict"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/notice"
)

func (s *Service) record(ctx context.Context, tx *store.Tx, r *store.Run, actor, action, format string, args ...any) error {
	scope := change.Scope{Actor: change.Actor{Name: actor}, Workspace: r.Workspace}
	return s.Changes.Record(ctx, tx, scope, change.Action{Name: action, Connector: r.Connector, Target: r.ID}, "%s: %s", r.Kind, fmt.Sprintf(format, args...))
}

// end gives a locked run its verdict, and tells people.
func (s *Service) end(ctx context.Context, tx *store.Tx, r *store.Run, v verdict.Verdict, why string) error {
	r.Verdict, r.Why, r.EndedAt = v, store.Text(why, 2000), store.Now()
	if err := s.save(ctx, tx, r); err != nil {
		return err
	}
	if err := s.record(ctx, tx, r, change.System.Name, "followup.verdict", "%s. %s", v, r.Why); err != nil {
		return err
	}
	return s.Notices.Send(ctx, tx, notice.FollowupEnded, notice.Data{
		Workspace: r.Workspace, Connector: r.Connector, Run: r.ID, Verdict: string(v), Link: Path(r.Workspace, r.ID),
		Text: fmt.Sprintf("%s: %s. %s", r.Name, v, r.Why),
	})
}

func (s *Service) abandon(ctx context.Context, tx *store.Tx, r *store.Run, why string) error {
	return s.end(ctx, tx, r, verdict.Inconclusive, why)
}

// EndRuns ends, as part of a change, a connector's runs of a kind, or all for an
// empty kind. They are inconclusive, and keep their evidence.
func (s *Service) EndRuns(ctx context.Context, c *change.Change, connectorUID, kind, why string) error {
	runs, err := c.Tx.LockActiveRuns(ctx, connectorUID, kind)
	for i := 0; err == nil && i < len(runs); i++ {
		err = s.abandon(ctx, c.Tx, &runs[i], why)
	}
	return err
}

// Ship starts the window of a run that waits for its change. Saying it twice is no error.
func (s *Service) Ship(ctx context.Context, scope change.Scope, id string) (*Run, error) {
	if err := s.maySteer(ctx, scope, id); err != nil {
		return nil, err
	}
	return s.ship(ctx, scope.Actor.Name, id)
}

func (s *Service) ship(ctx context.Context, actor, id string) (*Run, error) {
	return s.steer(ctx, id, func(tx *store.Tx, r *store.Run) error {
		if r.ShippedAt != 0 {
			return nil
		}
		r.ShippedAt = store.Now()
		if err := s.record(ctx, tx, r, actor, "followup.ship", "the window starts"); err != nil {
			return err
		}
		return s.save(ctx, tx, r)
	})
}

// Cancel ends a run as inconclusive, unless it has ended.
func (s *Service) Cancel(ctx context.Context, scope change.Scope, id string) (*Run, error) {
	if err := s.maySteer(ctx, scope, id); err != nil {
		return nil, err
	}
	return s.steer(ctx, id, func(tx *store.Tx, r *store.Run) error {
		if err := s.record(ctx, tx, r, scope.Actor.Name, "followup.cancel", "after %d samples", r.Taken-1); err != nil {
			return err
		}
		return s.abandon(ctx, tx, r, "The run was cancelled by "+scope.Actor.Name+".")
	})
}

// maySteer lets an admin pass, and the member who started the run.
func (s *Service) maySteer(ctx context.Context, scope change.Scope, id string) error {
	r, err := s.visible(ctx, scope, id)
	if err == nil && (r.AgentUID != "" || r.StartedBy != scope.Actor.Name) {
		_, err = s.Changes.Read(scope, change.Admin)
	}
	return err
}

// steer runs f on a locked run that has not ended, and returns the run afterwards.
func (s *Service) steer(ctx context.Context, id string, f func(*store.Tx, *store.Run) error) (*Run, error) {
	err := s.Changes.Store.Write(ctx, func(tx *store.Tx) error {
		r, err := tx.LockRun(ctx, id)
		if err != nil || r == nil || r.EndedAt != 0 {
			return err
		}
		return f(tx, r)
	})
	if err != nil {
		return nil, err
	}
	return s.detail(ctx, id)
}

func errNoRun(id string) error {
	return fault.New(fault.NotFound, "There is no run with the id %.80q.", id).Then("Use the id that starting it returned.")
}
