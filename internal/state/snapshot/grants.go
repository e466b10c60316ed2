package snapshot

import (
	"iter"
	"maps"
	"slices"
)

// Everyone opens an agent to all the people of its workspace.
const Everyone = "*"

// IsGrant reports whether a person gave the token to a client, by OAuth.
func (t *Token) IsGrant() bool { return t.Client != "" }

// Token returns the unrevoked token with a hash, or nil.
func (s *Snapshot) Token(hash [32]byte) *Token { return s.tokens[hash] }

// Tokens returns the unrevoked tokens of every agent, in no order.
func (s *Snapshot) Tokens() iter.Seq[*Token] { return maps.Values(s.tokens) }

// MayGrant reports whether a person may let a client call as an agent.
func (s *Snapshot) MayGrant(person string, a *Agent) bool {
	return a != nil && s.Belongs(person, a.Workspace) != nil && (slices.Contains(a.OpenTo.V, Everyone) || slices.Contains(a.OpenTo.V, person))
}

// HasOpenAgent reports whether an agent of any workspace is open to anyone.
func (s *Snapshot) HasOpenAgent() bool { return s.hasOpenAgent }
