package configfile

import (
	"fmt"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/agent"
)

const gainsNamed = 5

// noteGains says which tools come onto the allowlists of the agents that there
// were. A pattern may give them a new or renamed one without any line of theirs changing.
func noteGains(notes *change.Notes, before, after *snapshot.Workspace) {
	for _, a := range after.Agents {
		old, err := before.Agent(a.Name)
		if err != nil || old == a && before.Table == after.Table {
			continue
		}
		note := func(format string, list func(*policy.Agent) *policy.Allowlist) {
			has := func(a *snapshot.Agent, t *catalog.Tool) bool {
				return t != nil && t.Reviewed != nil && list(a.Policy).Covers(t) && a.Policy.MayUse(t.Account)
			}
			var named []string
			count := 0
			for _, c := range after.Connectors {
				was := before.ConnectorByID(c.ID)
				for _, t := range c.Tools {
					if !has(a, t) || was != nil && has(old, was.Tool(t.Own)) {
						continue
					}
					if count++; count <= gainsNamed {
						named = append(named, c.ID+"/"+t.Own)
					}
				}
			}
			if count > gainsNamed {
				named = append(named, fmt.Sprintf("and %d more", count-gainsNamed))
			}
			if count > 0 {
				notes.Effect(agent.Kind, a.Name, format, strings.Join(named, ", "))
			}
		}
		note("Its tools allowlist gains %s.", func(a *policy.Agent) *policy.Allowlist { return a.Tools })
		note("Its approval allowlist gains %s.", func(a *policy.Agent) *policy.Allowlist { return a.Approved })
	}
}
