package change

import (
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// A Role is how much someone may do in a workspace. Each includes those before it.
type Role int

// The roles. Operator is not given in a workspace: it runs the installation.
const (
	Stranger Role = iota
	Member
	Admin
	Owner
	Operator
)

var roleNames = [...]string{"stranger", "member", "admin", "owner", "operator"}

func (r Role) String() string { return roleNames[r] }

// ParseRole returns the role with a name, or Stranger.
func ParseRole(name string) Role {
	for r := Member; r <= Owner; r++ {
		if r.String() == name {
			return r
		}
	}
	return Stranger
}

// An Actor is who reads or changes the configuration. An agent never is one.
type Actor struct {
	// Name is how the audit log names them.
	Name string
	// Person is the id of their account, if they have one.
	Person   string
	Operator bool
	// Credential is the id of the session or token that they came with.
	Credential string
	// A service has no account, and one role in one workspace.
	ServiceOf   string
	ServiceRole Role
}

// The actors without an account.
var (
	// LocalOperator holds the credential in the data folder.
	LocalOperator = Actor{Name: "operator", Operator: true}
	// System is Toolwicket itself, when it probes a server or ends a grant.
	System = Actor{Name: "system", Operator: true}
)

// RoleIn returns the actor's role in a workspace.
func (a Actor) RoleIn(w *snapshot.Workspace) Role {
	if a.Operator {
		return Operator
	}
	if a.ServiceOf == w.ID {
		return a.ServiceRole
	}
	return ParseRole(w.Roles[a.Person])
}

// A Scope is an actor at work in one workspace.
type Scope struct {
	Actor     Actor
	Workspace string
}

// check returns the workspace if the actor has the role there. To a stranger,
// a workspace looks as if it did not exist.
func (s Scope) check(snap *snapshot.Snapshot, need Role) (*snapshot.Workspace, error) {
	w := snap.Workspaces[s.Workspace]
	switch {
	case s.Actor == Recovery:
		return nil, ErrLogIn
	case w == nil || s.Actor.RoleIn(w) == Stranger:
		return nil, fault.New(fault.NotFound, "There is no workspace named %.80q.", s.Workspace).Then("Check its name, or ask one of its admins for an invitation.")
	case s.Actor.RoleIn(w) < need:
		return nil, fault.New(fault.Forbidden, "This takes the role of %s, and yours is %s.", need, s.Actor.RoleIn(w)).
			Then("Ask an %s to do it.", need)
	}
	return w, nil
}
