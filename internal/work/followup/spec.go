package followup

import (
	"context"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/binding"
	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// Kind is what plans and their notes call a binding.
const Kind = "follow-up"

const endsRuns = "Ends its runs that are under way."

// A Spec is a binding as a configuration file has it.
type Spec struct {
	Kind string `yaml:",key"`
	binding.Spec
	// Lapsed waits for an admin to confirm it, since its tool has changed.
	Lapsed bool `yaml:"lapsed"`
}

// Describe returns the specs of a connector's bindings.
func Describe(c *snapshot.Connector) (specs []Spec) {
	for _, b := range c.Bindings {
		tool := c.Tool(b.Spec.V.Tool)
		specs = append(specs, Spec{b.Kind, b.Spec.V, b.Mark != catalog.Marked || tool == nil || tool.Reviewed == nil})
	}
	slices.SortFunc(specs, func(a, b Spec) int { return strings.Compare(a.Kind, b.Kind) }) // The two databases collate differently.
	return specs
}

// Put makes the specs a connector's only bindings, as a step of a change.
func (s *Service) Put(ctx context.Context, c *change.Change, connector *snapshot.Connector, specs []Spec, notes *change.Notes) error {
	for _, spec := range specs {
		if err := s.put(ctx, c, connector, spec, notes); err != nil {
			return fault.At(err, spec.Kind)
		}
	}
	for _, b := range connector.Bindings {
		if slices.ContainsFunc(specs, func(spec Spec) bool { return spec.Kind == b.Kind }) {
			continue
		}
		t, err := find(c.Space, connector.ID, b.Kind)
		if err != nil {
			return err
		}
		notes.Effect(Kind, t.ID+"/"+b.Kind, endsRuns)
		if err := s.unbind(ctx, c, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) put(ctx context.Context, c *change.Change, connector *snapshot.Connector, spec Spec, notes *change.Notes) error {
	t, err := find(c.Space, connector.ID, spec.Kind)
	if err != nil {
		return err
	}
	if err := t.needsValue(spec.Spec); err != nil {
		return err
	}
	b, err := binding.Compile(t.kind, spec.Spec)
	if err != nil {
		return err
	}
	tool, old := t.Tool(spec.Tool), t.binding()
	if !spec.Lapsed && (tool == nil || tool.Reviewed == nil) {
		return fault.At(fault.New(fault.NotFound, "%s has no reviewed tool named %.80q.", t.ID, spec.Tool).Then("Use the server's own name for one of its tools."), "tool")
	}
	if old != nil && old.Spec.V != b.Spec {
		notes.Effect(Kind, t.ID+"/"+spec.Kind, endsRuns)
	}
	switch same := old != nil && old.Spec.V == b.Spec; {
	case same && (old.Mark != catalog.Marked) == spec.Lapsed:
		return nil
	case spec.Lapsed:
	case tool.State() == catalog.Reviewed:
		return s.saveBinding(ctx, c, t, b, catalog.Marked)
	default:
		notes.Warn("%.80q of %s is %s on its server, so %s has lapsed. Review it: toolwicket connector accept %s", tool.Own, t.ID, tool.State(), spec.Kind, t.ID)
		if same {
			return nil
		}
	}
	return s.saveBinding(ctx, c, t, b, catalog.Lapsed)
}
