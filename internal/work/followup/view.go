package followup

import (
	"cmp"
	"context"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/verdict"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// The states of a run.
const (
	Waiting  = "waiting"
	Sampling = "sampling"
	Ended    = "ended"
)

// A Run is a follow-up that was started. Lists leave out its evidence.
type Run struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Connector  string            `json:"connector"`
	Kind       string            `json:"kind"`
	Task       string            `json:"task,omitempty"`
	StartedBy  string            `json:"started_by"`
	State      string            `json:"state" enum:"waiting,sampling,ended"`
	Verdict    verdict.Verdict   `json:"verdict" enum:"pending,passed,failed,inconclusive"`
	Why        string            `json:"why" doc:"One sentence. What it quotes are a server's words."`
	Params     map[string]string `json:"parameters"`
	Window     string            `json:"window"`
	Every      string            `json:"every"`
	Taken      int               `json:"samples_taken"`
	Planned    int               `json:"samples_planned"`
	CreatedAt  time.Time         `json:"created_at"`
	ShippedAt  time.Time         `json:"shipped_at,omitzero" doc:"When the window started."`
	EndsAt     time.Time         `json:"ends_at,omitzero" doc:"When the window ends."`
	EndedAt    time.Time         `json:"ended_at,omitzero"`
	Link       string            `json:"link"`
	Tool       string            `json:"tool"`
	Shape      expr.Shape        `json:"shape" enum:"number,set,truth"`
	Thresholds []float64         `json:"thresholds,omitempty" doc:"What the samples' values are held against."`
	Baseline   *Evidence         `json:"baseline,omitzero"`
	Samples    []Evidence        `json:"samples,omitempty"`
}

// Evidence is a sample and when it was taken.
type Evidence struct {
	verdict.Sample
	TakenAt time.Time `json:"taken_at"`
}

func (s *Service) summary(r *store.Run) *Run {
	plan := planOf(r)
	v := &Run{
		ID: r.ID, Name: r.Name, Connector: r.Connector, Kind: r.Kind, Task: r.Task, StartedBy: r.StartedBy, State: Ended, Verdict: r.Verdict, Why: r.Why,
		Params: r.Params.V, Window: settings.Duration(plan.Window), Every: settings.Duration(plan.Every), Taken: r.Taken - 1, Planned: plan.Count(),
		CreatedAt: r.CreatedAt.Std(), ShippedAt: r.ShippedAt.Std(), EndedAt: r.EndedAt.Std(), Link: s.PublicURL + Path(r.Workspace, r.ID),
		Tool: r.Spec.V.Tool, Shape: plan.Kind.Shape, Thresholds: r.Thresholds.V,
	}
	if r.ShippedAt != 0 {
		v.EndsAt = v.ShippedAt.Add(plan.Window)
	}
	switch {
	case r.EndedAt != 0:
	case r.ShippedAt == 0:
		v.State, v.Why = Waiting, "The baseline is taken, and the window starts when the change has shipped."
	default:
		v.State, v.Why = Sampling, "It passes if "+plan.Kind.Condition+"."
	}
	return v
}

func (s *Service) detail(ctx context.Context, id string) (v *Run, err error) {
	err = s.Changes.Store.View(ctx, func(q store.Queries) error {
		r, err := q.Run(ctx, id)
		if r == nil {
			return cmp.Or(err, errNoRun(id))
		}
		v = s.summary(r)
		samples, err := q.Samples(ctx, id)
		for _, sample := range samples {
			if e := (Evidence{sample.Evidence.V, sample.TakenAt.Std()}); sample.N == 0 {
				v.Baseline = &e
			} else {
				v.Samples = append(v.Samples, e)
			}
		}
		return err
	})
	return v, err
}

// visible returns a run to a member of its workspace.
func (s *Service) visible(ctx context.Context, scope change.Scope, id string) (*store.Run, error) {
	if _, err := s.Changes.Read(scope, change.Member); err != nil {
		return nil, err
	}
	return s.runWhere(ctx, id, func(r *store.Run) bool { return r.Workspace == scope.Workspace })
}

// runWhere answers for another's run as for one that does not exist.
func (s *Service) runWhere(ctx context.Context, id string, own func(*store.Run) bool) (*store.Run, error) {
	r, err := s.Changes.Store.Run(ctx, store.Text(id, 100))
	if r == nil || !own(r) {
		return nil, cmp.Or(err, errNoRun(id))
	}
	return r, nil
}

// Run returns a run with its evidence.
func (s *Service) Run(ctx context.Context, scope change.Scope, id string) (*Run, error) {
	if _, err := s.visible(ctx, scope, id); err != nil {
		return nil, err
	}
	return s.detail(ctx, id)
}

// A RunFilter selects runs. Empty fields select all.
type RunFilter struct {
	Connector string `query:"connector" doc:"Its id, also if it has been removed."`
	Verdict   string `query:"verdict" enum:"pending,passed,failed,inconclusive"`
	Limit     int    `query:"limit" default:"100" minimum:"1" maximum:"100000"`
}

// Runs returns the newest runs that match.
func (s *Service) Runs(ctx context.Context, scope change.Scope, f RunFilter) ([]*Run, error) {
	if _, err := s.Changes.Read(scope, change.Member); err != nil {
		return nil, err
	}
	return s.runs(ctx, store.RunQuery{Workspace: scope.Workspace, Connector: store.Text(f.Connector, 100), Verdict: verdict.Verdict(store.Text(f.Verdict, 100)), Limit: f.Limit})
}

func (s *Service) runs(ctx context.Context, q store.RunQuery) ([]*Run, error) {
	rows, err := s.Changes.Store.Runs(ctx, q)
	list := make([]*Run, len(rows))
	for i := range rows {
		list[i] = s.summary(&rows[i])
	}
	return list, err
}
