package catalog

import (
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// maxName is the most that the max-name setting can be.
const maxName = 128

// A Roster names all of a workspace's tools at once, where some bring their names along.
type Roster struct{ namer }

// NewRoster returns a roster in which every name is free.
func NewRoster(rules NameRules) *Roster {
	return &Roster{namer{rules, map[string]bool{}, map[sharedKey][]*Tool{}}}
}

// Keep takes the names that t has, or none of them if they would not route to
// it alone. The rules do not apply: t may have been named before they did.
func (r *Roster) Keep(t *Tool) error {
	key := sharedKey{t.Account.Provider, t.Own}
	siblings := r.shared[key]
	var claimed []string
	if siblings == nil {
		claimed = append(claimed, t.Name)
	} else if first := siblings[0]; first.Name != t.Name {
		return fault.New(fault.Conflict, "The accounts of a provider share one name for %.80q, and that of %s is %s.", t.Own, first.Account.ID, first.Name).
			Then("Give both the same.")
	}
	if t.ApartName != "" {
		claimed = append(claimed, t.ApartName)
	}
	for i, name := range claimed {
		switch {
		case name != clean(name) || len(name) > maxName || isOurs(name):
			return fault.New(fault.Invalid, "%.130q cannot name a tool.", name).
				Then("Give up to %d letters, digits, _ and -, neither starting with %s_ nor ending in %s or %s.", maxName, OwnProvider, LoadSuffix, CallSuffix)
		case r.taken[name], slices.Contains(claimed[:i], name):
			return fault.New(fault.Conflict, "The name %s is taken.", name).Then("Give another, or leave it out to have one chosen.")
		}
	}
	for _, name := range claimed {
		r.taken[name] = true
	}
	r.shared[key] = append(siblings, t)
	return nil
}

// Complete names the newcomers as [AssignNames] would, and gives an apart name
// to every tool that has a sibling and none yet. all has the newcomers too.
func (r *Roster) Complete(all, newcomers []*Tool) {
	for _, t := range cleanFirst(newcomers) {
		key := sharedKey{t.Account.Provider, t.Own}
		r.name(t)
		r.shared[key] = append(r.shared[key], t)
	}
	for _, t := range all {
		if t.ApartName == "" && len(r.shared[sharedKey{t.Account.Provider, t.Own}]) > 1 {
			t.ApartName = r.takeApart(t)
		}
	}
}
