package policy

import (
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// A Resolution is where a call goes and what is decided about it.
type Resolution struct {
	Decision
	// Tool is the account's tool that was decided on. It may be nil unless the
	// call asks or runs.
	Tool *catalog.Tool
	// Arguments are what the server would get: the caller's, less our account.
	Arguments []byte
}

// Usable appends the accounts' tools behind a name that are not hidden from the caller.
func Usable(dst []*catalog.Tool, c Caller, r *catalog.Route) []*catalog.Tool {
	for _, t := range r.Tools {
		if hides(c, t) == "" {
			dst = append(dst, t)
		}
	}
	return dst
}

// Resolve picks the account that a call means and decides the call. The route
// may be nil; members are those of arguments.
func Resolve(c Caller, r *catalog.Route, arguments []byte, members mcp.Object) Resolution {
	if r == nil {
		return Resolution{Decision: Decision{Verdict: Hidden, Reason: UnknownTool}}
	}
	var (
		chosen, only, lapsed *catalog.Tool
		usable               int
		named                bool
	)
	for _, t := range r.Tools {
		reason := hides(c, t)
		if reason != "" && reason != MarkLapsed {
			continue
		}
		if reason == "" {
			only = t
			usable++
		} else {
			lapsed = t
		}
		if value := members.Get(t.Reviewed.AccountArg()); value != nil {
			named = true
			if id, _ := mcp.String(value); id == t.Account.ID {
				chosen = t
			}
		}
	}
	switch {
	case chosen != nil:
	case usable == 0 && lapsed != nil:
		chosen = lapsed
	case usable == 0:
		chosen = r.Tools[0]
	case usable == 1 && !named && lapsed == nil:
		chosen = only
	default:
		// With a lapsed account beside a usable one, a call that names neither
		// may have meant either, so it must say which.
		return Resolution{Decision: badAccount(Usable(nil, c, r))}
	}
	if chosen.Reviewed != nil {
		if arg := chosen.Reviewed.AccountArg(); members.Index(arg) >= 0 {
			arguments = members.Without(arg).Append(nil)
		}
	}
	return Resolution{Decide(c, chosen, arguments), chosen, arguments}
}

// badAccount reads the same for an account that is forbidden, removed or unheard of.
func badAccount(usable []*catalog.Tool) Decision {
	ids := make([]string, len(usable))
	for i, t := range usable {
		ids[i] = t.Account.ID
	}
	return Decision{Refused, BadAccount, "Set " + usable[0].Reviewed.AccountArg() + " to one of: " + strings.Join(ids, ", ") + "."}
}
