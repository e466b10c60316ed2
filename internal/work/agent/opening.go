package agent

import (
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// peopleNamed returns an opening as it is stored. Ids, unlike emails, are never another person's later.
func peopleNamed(snap *snapshot.Snapshot, workspace string, names []string) (ids []string, err error) {
	for _, name := range names {
		if name == snapshot.Everyone {
			ids = append(ids, name)
		} else if p := snap.Belongs(strings.ToLower(name), workspace); p != nil {
			ids = append(ids, p.ID)
		} else {
			return nil, fault.New(fault.NotFound, "%.80q is not a member of this workspace.", name).Then("Give an email from toolwicket member list, or * for everyone.")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// openTo returns an agent's opening as people read it.
func openTo(snap *snapshot.Snapshot, a *snapshot.Agent) (names []string) {
	for _, id := range a.OpenTo.V {
		if id == snapshot.Everyone {
			names = append(names, id)
		} else if p := snap.Belongs(id, a.Workspace); p != nil {
			names = append(names, p.Email)
		}
	}
	slices.Sort(names)
	return names
}
