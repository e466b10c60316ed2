package policy

import "github.com/toolwicket/toolwicket/internal/core/catalog"

var allTools = &Allowlist{Entries{Patterns: []Pattern{{Text: "*"}}}}

// DecideSample decides a follow-up's call, for which the binding stands as the
// tool's mark and as a standing approval. agent is nil for a person's run, which
// no allowlist limits.
func DecideSample(agent *Agent, t *catalog.Tool, binding catalog.Mark, arguments []byte) Decision {
	if t == nil {
		return Decision{Verdict: Hidden, Reason: RemovedByServer}
	}
	sampler := Agent{Tools: allTools, Approved: allTools}
	if agent != nil {
		sampler.Tools, sampler.Accounts = agent.Tools, agent.Accounts
	}
	bound := *t
	bound.Mark = binding
	d := Decide(Caller{Agent: &sampler, Unattended: true, StandingApprovals: true}, &bound, arguments)
	switch d.Reason {
	case StandingApproval:
		d.Reason = Bound
	case MarkLapsed:
		d.Reason = BindingLapsed
	}
	return d
}
