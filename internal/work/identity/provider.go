package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// Where a browser begins single sign-on, and where the provider sends it back.
const (
	SSOPath         = "/login/sso"
	SSOCallbackPath = "/login/sso/callback"
)

// A Provider is the OpenID provider for single sign-on.
type Provider struct {
	Issuer          string      `json:"issuer" maxLength:"1000"`
	ClientID        string      `json:"client_id" maxLength:"1000"`
	ClientSecret    string      `json:"client_secret,omitempty" writeOnly:"true" doc:"If left out, the one for the same issuer and client stays."`
	GroupsClaim     string      `json:"groups_claim,omitempty" maxLength:"200" doc:"By default groups."`
	AllowUnverified bool        `json:"allow_unverified_email,omitzero" doc:"Takes an email that the provider does not call verified. It still opens no account that exists."`
	Roles           []GroupRole `json:"roles,omitempty" maxItems:"1000"`
	RedirectURL     string      `json:"redirect_url,omitempty" readOnly:"true" doc:"To register with the provider."`
}

// A GroupRole gives the people of a group a role in a workspace.
type GroupRole struct {
	Group     string `json:"group" doc:"* is everyone whom the provider signs in."`
	Workspace string `json:"workspace"`
	Role      string `json:"role" enum:"owner,admin,member"`
}

func (g GroupRole) String() string { return g.Group + "=" + g.Workspace + ":" + g.Role }

// ParseGroupRoles reads lines as [GroupRole.String] writes them. A group's name may hold any sign.
func ParseGroupRoles(lines []string) (roles []GroupRole, err error) {
	for _, line := range lines {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		i := strings.LastIndex(line, "=")
		workspace, role, ok := strings.Cut(line[i+1:], ":")
		if i <= 0 || !ok {
			return nil, fault.New(fault.Invalid, "%.80q does not give a group a role.", line).Then("Write GROUP=WORKSPACE:ROLE, as in platform=default:admin.")
		}
		roles = append(roles, GroupRole{strings.TrimSpace(line[:i]), strings.TrimSpace(workspace), strings.TrimSpace(role)})
	}
	return roles, nil
}

// Provider returns the settings of single sign-on, without the secret. The issuer is empty while it is off.
func (s *Service) Provider(ctx context.Context, actor change.Actor) (*Provider, error) {
	q := s.Changes.Store.Queries
	if err := confirmOperator(ctx, q, actor); err != nil {
		return nil, err
	}
	p := &Provider{RedirectURL: s.PublicURL + SSOCallbackPath}
	row, err := q.SSO(ctx)
	if row == nil {
		return p, err
	}
	p.Issuer, p.ClientID, p.GroupsClaim, p.AllowUnverified = row.Issuer, row.ClientID, row.GroupsClaim, row.AllowUnverified
	roles, err := q.GroupRoles(ctx)
	for _, r := range roles {
		p.Roles = append(p.Roles, GroupRole(r))
	}
	return p, err
}

// SetProvider turns single sign-on on, or replaces its settings, once the provider has answered.
func (s *Service) SetProvider(ctx context.Context, actor change.Actor, p Provider) (*Provider, error) {
	if err := confirmOperator(ctx, s.Changes.Store.Queries, actor); err != nil {
		return nil, err
	}
	if actor.Person == "" { // The first to sign on would end the setup, and leave no operator.
		return nil, errNoAccountYet
	}
	row, err := s.providerRow(ctx, p)
	if err != nil {
		return nil, err
	}
	if _, err := s.discover(ctx, row); err != nil {
		return nil, err
	}
	err = s.asOperator(ctx, actor, func(ctx context.Context, c *change.Change) error {
		roles, err := groupRoleRows(c.Snapshot, p.Roles)
		if err != nil {
			return err
		}
		if err := c.Tx.ReplaceSSO(ctx, *row, roles); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "sso.set", Target: row.Issuer}, "client %s; unverified emails %t; claim %s; roles %v", row.ClientID, row.AllowUnverified, row.GroupsClaim, p.Roles)
	})
	if err != nil {
		return nil, err
	}
	return s.Provider(ctx, actor)
}

func (s *Service) providerRow(ctx context.Context, p Provider) (*store.SSO, error) {
	if u, err := upstream.ParseAddress(p.Issuer); err != nil || u.User != nil || u.RawQuery != "" || p.ClientID == "" || !plain(p.Issuer+p.ClientID+p.GroupsClaim) {
		return nil, fault.New(fault.Invalid, "Single sign-on takes an issuer, such as https://login.example.com, and a client id.").Then("Copy both from the provider.")
	}
	row := &store.SSO{Issuer: p.Issuer, ClientID: p.ClientID, GroupsClaim: cmp.Or(p.GroupsClaim, "groups"), AllowUnverified: p.AllowUnverified}
	old, err := s.Changes.Store.SSO(ctx)
	if err != nil {
		return nil, err
	}
	if p.ClientSecret == "" && old != nil && old.Issuer == row.Issuer && old.ClientID == row.ClientID {
		row.Sealed = old.Sealed
		return row, nil
	}
	row.Sealed, err = s.Vault.Seal([]byte(p.ClientSecret), row.Binding()...)
	return row, err
}

func groupRoleRows(snap *snapshot.Snapshot, roles []GroupRole) (rows []store.GroupRole, err error) {
	for _, r := range roles {
		twice := slices.ContainsFunc(rows, func(other store.GroupRole) bool { return other.Group == r.Group && other.Workspace == r.Workspace })
		if twice || r.Group == "" || !plain(r.Group) || snap.Workspaces[r.Workspace] == nil || change.ParseRole(r.Role) == change.Stranger {
			return nil, fault.New(fault.Invalid, "%.120q cannot be given.", r).Then("Give a group one role, of owner, admin or member, in a workspace that exists.")
		}
		rows = append(rows, store.GroupRole(r))
	}
	return rows, nil
}

// RemoveProvider turns single sign-on off. Accounts and their roles stay.
func (s *Service) RemoveProvider(ctx context.Context, actor change.Actor) error {
	return s.asOperator(ctx, actor, func(ctx context.Context, c *change.Change) error {
		row, err := c.Tx.SSO(ctx)
		if row == nil {
			return err
		}
		if err := c.Tx.DeleteSSO(ctx); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "sso.remove", Target: row.Issuer}, "")
	})
}
