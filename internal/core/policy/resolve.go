package policy

import (
	"bytes"
	"slices"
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
		arg := t.Reviewed.AccountArg()
		if value := members.Get(arg); value != nil {
			named = true
			// Of two names for our argument, the shorter is the other tool's own.
			if id, _ := mcp.String(value); id == t.Account.ID && (chosen == nil || len(arg) > len(chosen.Reviewed.AccountArg())) {
				chosen = t
			}
		}
	}
	switch {
	case chosen != nil:
	case usable == 0 && lapsed != nil:
		chosen = lapsed
	case usable == 0:
		chosen = meant(r, members)
	case usable == 1 && !named:
		chosen = only
	default:
		return Resolution{Decision: badAccount(Usable(nil, c, r))}
	}
	if chosen.Reviewed != nil {
		if i := members.Index(chosen.Reviewed.AccountArg()); i >= 0 {
			arguments = cutMember(arguments, members, i)
		}
	}
	return Resolution{Decide(c, chosen, arguments), chosen, arguments}
}

// meant picks among hidden tools, so that explain and the audit log give the
// reason of the account that was named.
func meant(r *catalog.Route, members mcp.Object) *catalog.Tool {
	for _, t := range r.Tools {
		if members.String(t.Latest().AccountArg()) == t.Account.ID {
			return t
		}
	}
	return r.Tools[0]
}

// cutMember returns a copy of an object less its i'th member and one comma.
// Every other byte stays, spacing included.
func cutMember(object []byte, members mcp.Object, i int) []byte {
	// Only spacing and punctuation lie between spans, so each is the next match.
	var previous, start, end int
	for _, m := range members[:i+1] {
		previous, start = end, end+bytes.IndexByte(object[end:], '"')
		end = start + len(m.Key)
		end += bytes.IndexByte(object[end:], m.Value[0]) + len(m.Value)
	}
	if i > 0 {
		start = previous
	} else if len(members) > 1 {
		end += bytes.IndexByte(object[end:], '"')
	}
	return slices.Concat(object[:start], object[end:])
}

// badAccount reads the same for an account that is forbidden, removed or unheard of.
func badAccount(usable []*catalog.Tool) Decision {
	ids := make([]string, len(usable))
	for i, t := range usable {
		ids[i] = t.Account.ID
	}
	return Decision{Refused, BadAccount, "Set " + usable[0].Reviewed.AccountArg() + " to one of: " + strings.Join(ids, ", ") + "."}
}
