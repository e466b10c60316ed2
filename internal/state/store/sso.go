package store

import "context"

// SSO is the OpenID provider through which people sign in.
type SSO struct {
	Issuer          string `db:"issuer"`
	ClientID        string `db:"client_id"`
	Sealed          []byte `db:"sealed"` // the client's secret
	GroupsClaim     string `db:"groups_claim"`
	AllowUnverified bool   `db:"allow_unverified"`
}

// A GroupRole gives a provider's group a role in a workspace.
type GroupRole struct {
	Group     string `db:"group_name"`
	Workspace string `db:"workspace_id"`
	Role      string `db:"role"`
}

// SSO returns the provider, or nil.
func (q Queries) SSO(ctx context.Context) (*SSO, error) { return get[SSO](ctx, q, "SELECT * FROM sso") }

// GroupRoles returns them all.
func (q Queries) GroupRoles(ctx context.Context) ([]GroupRole, error) {
	return list[GroupRole](ctx, q, "SELECT * FROM group_roles ORDER BY workspace_id, group_name")
}

// DeleteSSO removes the provider with the roles of its groups.
func (t *Tx) DeleteSSO(ctx context.Context) error {
	if err := t.exec(ctx, "DELETE FROM group_roles"); err != nil {
		return err
	}
	return t.exec(ctx, "DELETE FROM sso")
}

// ReplaceSSO sets the provider and the roles of its groups.
func (t *Tx) ReplaceSSO(ctx context.Context, provider SSO, roles []GroupRole) error {
	if err := t.DeleteSSO(ctx); err != nil {
		return err
	}
	if err := save(ctx, t, "sso", "issuer", provider); err != nil {
		return err
	}
	return save(ctx, t, "group_roles", "workspace_id, group_name", roles...)
}

// A Subject is a provider's lasting name for a person.
type Subject struct {
	Issuer  string `db:"issuer"`
	Subject string `db:"subject"`
	Person  string `db:"person_id"`
}

// PersonBySubject returns the person whom a provider knows by a subject, or nil.
func (q Queries) PersonBySubject(ctx context.Context, issuer, subject string) (*Person, error) {
	return get[Person](ctx, q, "SELECT people.* FROM people JOIN subjects ON person_id = id WHERE issuer = ? AND subject = ?", issuer, subject)
}

// HasSubject reports whether a provider knows a person.
func (q Queries) HasSubject(ctx context.Context, issuer, person string) (bool, error) {
	return value[bool](ctx, q, "SELECT EXISTS (SELECT 1 FROM subjects WHERE issuer = ? AND person_id = ?)", issuer, person)
}

// SaveSubject ties a person to a subject, in place of any other of that provider.
func (t *Tx) SaveSubject(ctx context.Context, s Subject) error {
	return save(ctx, t, "subjects", "person_id, issuer", s)
}

// DeleteSubjects unties a person from every provider.
func (t *Tx) DeleteSubjects(ctx context.Context, person string) error {
	return t.exec(ctx, "DELETE FROM subjects WHERE person_id = ?", person)
}
