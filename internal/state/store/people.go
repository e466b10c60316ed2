package store

import "context"

// A Person has an account.
type Person struct {
	ID        string         `db:"id"`
	Name      string         `db:"name"`
	Email     string         `db:"email"`
	Password  string         `db:"password"` // its hash
	Operator  bool           `db:"operator"`
	Addresses JSON[[]string] `db:"addresses"`
	CreatedAt Time           `db:"created_at"`
}

// HasPeople reports whether anyone has an account.
func (q Queries) HasPeople(ctx context.Context) (bool, error) {
	return value[bool](ctx, q, "SELECT EXISTS (SELECT 1 FROM people)")
}

// People returns everyone.
func (q Queries) People(ctx context.Context) ([]Person, error) {
	return list[Person](ctx, q, "SELECT * FROM people")
}

// Person returns the one with an id or an email, or nil.
func (q Queries) Person(ctx context.Context, key string) (*Person, error) {
	return get[Person](ctx, q, "SELECT * FROM people WHERE id = ? OR email = ?", key, key)
}

// SavePerson adds or replaces a person.
func (t *Tx) SavePerson(ctx context.Context, p Person) error { return save(ctx, t, "people", "id", p) }

// DeletePerson removes a person with their roles, credentials and links.
func (t *Tx) DeletePerson(ctx context.Context, id string) error {
	return t.exec(ctx, "DELETE FROM people WHERE id = ?", id)
}

// DeleteMember takes a person's role in a workspace away.
func (t *Tx) DeleteMember(ctx context.Context, workspace, person string) error {
	return t.exec(ctx, "DELETE FROM members WHERE workspace_id = ? AND person_id = ?", workspace, person)
}

// A Credential is a person's session or token. Only its hash is kept.
type Credential struct {
	ID        string `db:"id"`
	Person    string `db:"person_id"`
	Kind      string `db:"kind"`
	Hash      []byte `db:"hash"`
	Label     string `db:"label"`
	CreatedAt Time   `db:"created_at"`
	ExpiresAt Time   `db:"expires_at"`
}

const unexpiredCredentials = "SELECT * FROM credentials WHERE (expires_at = 0 OR expires_at > ?) AND " //nolint:gosec // A query, not a credential.

// Credential returns the unexpired one with an id, or nil.
func (q Queries) Credential(ctx context.Context, id string) (*Credential, error) {
	return get[Credential](ctx, q, unexpiredCredentials+"id = ?", Now(), id)
}

// CredentialByHash returns the unexpired one with a hash, or nil.
func (q Queries) CredentialByHash(ctx context.Context, hash []byte) (*Credential, error) {
	return get[Credential](ctx, q, unexpiredCredentials+"hash = ?", Now(), hash)
}

// Credentials returns a person's unexpired ones, oldest first.
func (q Queries) Credentials(ctx context.Context, person string) ([]Credential, error) {
	return list[Credential](ctx, q, unexpiredCredentials+"person_id = ? ORDER BY created_at, id", Now(), person)
}

// SaveCredential adds one, and removes those of its person that have expired.
func (t *Tx) SaveCredential(ctx context.Context, c Credential) error {
	if err := t.exec(ctx, "DELETE FROM credentials WHERE person_id = ? AND expires_at BETWEEN 1 AND ?", c.Person, Now()); err != nil {
		return err
	}
	return save(ctx, t, "credentials", "id", c)
}

// DeleteCredential removes one.
func (t *Tx) DeleteCredential(ctx context.Context, id string) error {
	return t.exec(ctx, "DELETE FROM credentials WHERE id = ?", id)
}

// DeleteCredentials removes a person's credentials of a kind.
func (t *Tx) DeleteCredentials(ctx context.Context, person, kind string) error {
	return t.exec(ctx, "DELETE FROM credentials WHERE person_id = ? AND kind = ?", person, kind)
}

// A Link works once: it makes an account, gives a role or sets a password.
type Link struct {
	ID        string   `db:"id"`
	Kind      string   `db:"kind"`
	Hash      []byte   `db:"hash"`
	Workspace Optional `db:"workspace_id"`
	Role      string   `db:"role"`
	Email     string   `db:"email"`
	Person    Optional `db:"person_id"`
	Maker     Optional `db:"maker_id"`
	ExpiresAt Time     `db:"expires_at"`
}

// Links returns the unexpired ones, those that expire first at the front.
func (q Queries) Links(ctx context.Context) ([]Link, error) {
	return list[Link](ctx, q, "SELECT * FROM links WHERE expires_at > ? ORDER BY expires_at, id", Now())
}

// Link returns the unexpired one with a hash, or nil.
func (q Queries) Link(ctx context.Context, hash []byte) (*Link, error) {
	return get[Link](ctx, q, "SELECT * FROM links WHERE expires_at > ? AND hash = ?", Now(), hash)
}

// SaveLink adds one, and removes those that have expired.
func (t *Tx) SaveLink(ctx context.Context, l Link) error {
	if err := t.exec(ctx, "DELETE FROM links WHERE expires_at <= ?", Now()); err != nil {
		return err
	}
	return save(ctx, t, "links", "id", l)
}

// DeleteLink removes one.
func (t *Tx) DeleteLink(ctx context.Context, id string) error {
	return t.exec(ctx, "DELETE FROM links WHERE id = ?", id)
}

// DeleteLinksFor removes the links that set a person's password.
func (t *Tx) DeleteLinksFor(ctx context.Context, person string) error {
	return t.exec(ctx, "DELETE FROM links WHERE person_id = ?", person)
}
