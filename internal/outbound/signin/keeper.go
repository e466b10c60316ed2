// Package signin gets and keeps the OAuth tokens for connectors' servers.
//
// A refresh token is used once: one refresh at a time holds a lease on its
// grant, across nodes, and the new tokens are stored before any is used. A
// sign-in counts only if it ends in the browser in which it began.
package signin

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/outbound/egress"
	"github.com/toolwicket/toolwicket/internal/outbound/oauth"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// Where browsers and authorization servers reach Toolwicket.
const (
	LinkPath     = "/signin/start/"
	CallbackPath = "/signin/callback"
	MetadataPath = "/signin/client.json"
)

// A Keeper signs connectors in, and keeps them so.
type Keeper struct {
	Store     *store.Store
	Vault     *vault.Vault
	Guard     *egress.Guard
	Snapshots *snapshot.Source
	PublicURL string
	// MetadataURL replaces the address of our client ID metadata document, for
	// one that is hosted elsewhere.
	MetadataURL string
	UserAgent   string
	// OnEnded is told that a server has ended a grant.
	OnEnded func(ctx context.Context, connectorUID, grant string)

	// refreshing is read-locked by each refresh, so that Close can wait for them.
	refreshing sync.RWMutex
}

// A Target is a server as one connector, or one draft, reaches it.
type Target struct {
	Workspace string
	// Connector is its uid, and empty for a draft.
	Connector string
	Secrets   *snapshot.Secrets
}

// TargetOf returns a connector's target.
func TargetOf(c *snapshot.Connector) Target { return Target{c.Workspace, c.UID, c.Secrets} }

// A Challenger returns what the server answers a stranger with, as WWW-Authenticate headers.
type Challenger func(context.Context) []string

// Start frees what a refresh left leased when this node, the only one, died.
func (k *Keeper) Start(ctx context.Context) error {
	if k.Store.Shared() {
		return nil
	}
	return k.Store.Write(ctx, func(tx *store.Tx) error { return tx.BreakGrantLeases(ctx) })
}

// Close waits for refreshes under way, whose new tokens exist nowhere else yet.
func (k *Keeper) Close() {
	k.refreshing.Lock()
	defer k.refreshing.Unlock()
}

func (k *Keeper) newAgent(transport http.RoundTripper) *oauth.Agent {
	a := &oauth.Agent{Transport: transport, UserAgent: k.UserAgent, RedirectURL: k.PublicURL + CallbackPath, MetadataURL: k.MetadataURL}
	if a.MetadataURL == "" && strings.HasPrefix(k.PublicURL, "https://") {
		a.MetadataURL = k.PublicURL + MetadataPath
	}
	return a
}

// MetadataDocument returns our client ID metadata document, or nil if no
// authorization server could fetch one from us.
func (k *Keeper) MetadataDocument() []byte {
	if a := k.newAgent(nil); a.MetadataURL != "" {
		return a.MetadataDocument()
	}
	return nil
}

// connect returns the OAuth client for a target. Only a server that is itself
// private may name private addresses, and then only those on the allowlist.
func (k *Keeper) connect(ctx context.Context, t Target) (_ *oauth.Agent, server *url.URL, hangUp func(), err error) {
	if server, err = url.Parse(t.Secrets.Address.Reveal()); err != nil {
		return nil, nil, nil, errors.New("a connector's address cannot be read") // The cause would quote it.
	}
	workspace := ""
	if k.Guard.Private(ctx, server) {
		workspace = t.Workspace
	}
	transport := k.Guard.Transport(k.Snapshots.Hosts(workspace))
	return k.newAgent(transport), server, transport.CloseIdleConnections, nil
}

// Offered reports whether a server that wants a credential has a sign-in.
func (k *Keeper) Offered(ctx context.Context, t Target, challenge []string) bool {
	agent, server, hangUp, err := k.connect(ctx, t)
	if err != nil {
		return false
	}
	defer hangUp()
	return agent.Offered(ctx, server, oauth.ParseChallenge(challenge))
}

func options(s *snapshot.SignIn) oauth.Options {
	return oauth.Options{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret.Reveal(), Scopes: s.Scopes,
		Resource: s.Resource, OmitResource: s.OmitResource, Issuer: s.Issuer,
	}
}

// otherIssuer keeps a client's ID and secret from an authorization server that did not issue them.
func otherIssuer(was, is string) *fault.Failure {
	return fault.New(fault.CredentialsRejected, "The client was issued by %.200q, and the server now names %.200q.", was, is).
		Then("If that is right, give the connector a client of the new issuer.")
}

func (k *Keeper) seal(v any, binding ...string) ([]byte, error) {
	plain, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return k.Vault.Seal(plain, binding...)
}

func (k *Keeper) unseal(sealed []byte, v any, binding ...string) error {
	plain, err := k.Vault.Unseal(sealed, binding...)
	if err == nil && json.Unmarshal(plain, v) != nil {
		return errors.New("a stored grant is damaged") // The cause might quote it.
	}
	return err
}

// held is what a grant's row holds.
type held struct {
	Authority *oauth.Authority `json:"authority"`
	Client    *oauth.Client    `json:"client"`
	Tokens    *oauth.Tokens    `json:"tokens"`
	// RenewAt is somewhat before the expiry, or zero.
	RenewAt store.Time `json:"renew_at,omitzero"`
	Ended   bool       `json:"ended,omitzero"`
}

// known is what a connector's sign-ins share. It is kept in the row clientRow.
type known struct {
	Client *oauth.Client `json:"client,omitzero"`
	// Scopes are those asked for so far, and those the server has wanted since.
	Scopes []string `json:"scopes,omitempty"`
}

const clientRow = "client"

// load reads a row into v. The row is nil if there is none.
func (k *Keeper) load(ctx context.Context, q store.Queries, connector, id string, v any) (*store.Grant, error) {
	row, err := q.Grant(ctx, connector, id)
	if err != nil || row == nil {
		return nil, err
	}
	return row, k.unseal(row.Sealed, v, row.Binding()...)
}

func (k *Keeper) save(ctx context.Context, tx *store.Tx, connector, id string, v any) error {
	sealed, err := k.seal(v, store.Grant{Connector: connector, ID: id}.Binding()...)
	if err != nil {
		return err
	}
	return tx.SaveGrant(ctx, connector, id, sealed)
}

func (k *Keeper) editKnown(ctx context.Context, connector string, edit func(*known)) error {
	return k.Store.Write(ctx, func(tx *store.Tx) error {
		var kn known
		if _, err := k.load(ctx, tx.Queries, connector, clientRow, &kn); err != nil {
			return err
		}
		edit(&kn)
		return k.save(ctx, tx, connector, clientRow, kn)
	})
}

// Forget deletes some of a connector's grants, or with none named, all that its
// sign-ins have left. It returns a function, for after the commit, that revokes
// them where the server allows that.
func (k *Keeper) Forget(ctx context.Context, tx *store.Tx, c *snapshot.Connector, grants ...string) (revoke func(context.Context) error, err error) {
	if grants == nil {
		grants = append(slices.Collect(maps.Values(c.People.V)), c.Secrets.Grant(), clientRow)
	}
	var revocable []*held
	for _, id := range grants {
		h := new(held)
		if _, err := k.load(ctx, tx.Queries, c.UID, id, h); err != nil {
			return nil, err
		}
		if err := tx.DeleteGrant(ctx, c.UID, id); err != nil {
			return nil, err
		}
		if h.Tokens != nil {
			revocable = append(revocable, h)
		}
	}
	return func(ctx context.Context) error {
		var group errgroup.Group
		group.SetLimit(8)
		for _, h := range revocable {
			group.Go(func() error { return k.revoke(ctx, TargetOf(c), h) })
		}
		return group.Wait()
	}, nil
}

// AccountsPath is the console's page where members connect their own accounts.
func AccountsPath(workspace string) string { return "/w/" + workspace + "/accounts" }

// Lacking returns the failure for a caller who needs a grant of their own and
// has none. Its link takes a console login, so it is harmless in other hands.
func (k *Keeper) Lacking(c *snapshot.Connector, caller *snapshot.Caller) *fault.Failure {
	switch {
	case !c.Secrets.EachPerson() || c.GrantFor(caller) != "":
		return nil
	case caller.Person() == nil:
		return fault.New(fault.NeedsSignIn, "Each person uses %s with their own account, and no person is behind this token, so the request was not made.", c.Name).
			Then("Connect this client by signing in to Toolwicket, or use a token made with --mine.")
	}
	return fault.New(fault.NeedsSignIn, "%s has not signed in to %s, so the request was not made.", caller.PersonName(), c.Name).
		Then("They can at %s", k.PublicURL+AccountsPath(c.Workspace))
}

func (k *Keeper) revoke(ctx context.Context, t Target, h *held) error {
	agent, _, hangUp, err := k.connect(ctx, t)
	if err != nil {
		return err
	}
	defer hangUp()
	return agent.Revoke(ctx, h.Authority, h.Client, h.Tokens)
}
