package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

const claim = `,"annotations":{"readOnlyHint":true}`

func TestCompare(t *testing.T) {
	t.Parallel()
	a, b, changed, c := define("a", ""), define("b", ""), define("b", claim), define("c", "")
	type defs = []*tooldef.Definition
	for _, tt := range []struct {
		name     string
		offered  *tooldef.Definition // for b, before the probe
		listed   defs
		byPerson bool
		want     string
	}{
		{"another order", b, defs{b, a}, true, ""},
		{"new", b, defs{a, b, c}, false, "+c"},
		{"new, by a person", b, defs{a, b, c}, true, "+c a:reviewed,lapsed b:reviewed,lapsed"},
		{"changed", b, defs{a, changed}, false, "b:changed,lapsed"},
		{"changed, by a person", b, defs{a, changed}, true, "a:reviewed,lapsed b:changed,lapsed"},
		{"a known change", changed, defs{a, changed}, false, ""},
		{"a known change, by a person", changed, defs{a, changed}, true, "a:reviewed,lapsed b:changed,lapsed"},
		{"changed back", changed, defs{a, b}, true, "b:reviewed,valid"},
		{"removed", b, defs{a}, false, "b:removed,lapsed"},
		{"still removed", nil, defs{a}, false, "-b"},
	} {
		tools := []*Tool{{Own: "a", Reviewed: a, Offered: a, Mark: Marked}, {Own: "b", Reviewed: b, Offered: tt.offered, Mark: Marked}}
		f := Compare(nil, tools, tt.listed, tt.byPerson)
		var found []string
		for _, tool := range f.Added {
			found = append(found, "+"+tool.Own)
		}
		for _, tool := range f.Updated {
			found = append(found, fmt.Sprintf("%s:%s,%s", tool.Own, tool.State(), tool.Mark))
		}
		for _, tool := range f.Gone {
			found = append(found, "-"+tool.Own)
		}
		if got := strings.Join(found, " "); got != tt.want || f.Lapsed != strings.Count(got, "lapsed") || f.Empty() != (got == "") {
			t.Errorf("%s: got %q and %d lapsed, want %q", tt.name, got, f.Lapsed, tt.want)
		}
		if tools[1].Offered != tt.offered || tools[1].Mark != Marked {
			t.Errorf("%s: the tool that was compared has changed", tt.name)
		}
	}
}

func TestProposedMode(t *testing.T) {
	t.Parallel()
	reads, writes := define("a", claim), define("a", "")
	for name, tt := range map[string]struct {
		tool Tool
		want Mode
	}{
		"new with the claim":     {Tool{Offered: reads}, Runs},
		"new without":            {Tool{Offered: writes}, AsksFirst},
		"new and set Off":        {Tool{Offered: reads, Mode: Off}, Off},
		"lost the claim":         {Tool{Reviewed: reads, Offered: writes, Mode: Runs}, AsksFirst},
		"lost it while Off":      {Tool{Reviewed: reads, Offered: writes, Mode: Off}, Off},
		"gained the claim":       {Tool{Reviewed: writes, Offered: reads, Mode: AsksFirst}, AsksFirst},
		"changed, and never had": {Tool{Reviewed: writes, Offered: define("a", `,"title":"A"`), Mode: Runs}, Runs},
	} {
		if got := tt.tool.ProposedMode(); got != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}

func TestVersionNamesWhatIsOffered(t *testing.T) {
	t.Parallel()
	a, b := &Tool{Offered: define("a", "")}, &Tool{Offered: define("b", "")}
	version := Version([]*Tool{a, b})
	if Version([]*Tool{b, a}) != version {
		t.Error("order changes the version")
	}
	for name, other := range map[string]*Tool{"changed": {Offered: define("b", claim)}, "removed": {Reviewed: b.Offered}} {
		if Version([]*Tool{a, other}) == version {
			t.Errorf("a %s tool leaves the version alone", name)
		}
	}
}
