package identity

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/outbound/oauth"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// How long the provider's metadata, or the failure to read it, is remembered.
const (
	discoveryLasts       = 5 * time.Minute
	failedDiscoveryLasts = 5 * time.Second
)

// A discovery is the latest reading of the provider's metadata. Anyone may
// begin a sign-on, and must not be able to flood the provider that way.
type discovery struct {
	mu       sync.Mutex
	of       *store.SSO
	until    time.Time
	provider *oauth.OpenID
	err      error
}

// discovered is discover, remembered for a while.
func (s *Service) discovered(ctx context.Context, row *store.SSO) (*oauth.OpenID, error) {
	d := &s.discovery
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.until) || !reflect.DeepEqual(d.of, row) {
		d.provider, d.err = s.discover(context.WithoutCancel(ctx), row) // Others wait for it.
		if d.of, d.until = row, time.Now().Add(discoveryLasts); d.err != nil {
			d.until = time.Now().Add(failedDiscoveryLasts)
		}
	}
	return d.provider, d.err
}

// discover returns the provider, reached through the hosts that are allowed for every workspace.
func (s *Service) discover(ctx context.Context, row *store.SSO) (*oauth.OpenID, error) {
	clientSecret, err := s.Vault.Unseal(row.Sealed, row.Binding()...)
	if err != nil {
		return nil, err
	}
	transport := s.Guard.Transport(func() *hostlist.List { return s.Changes.Snapshots.Current().SharedHosts })
	agent := &oauth.Agent{Transport: transport, UserAgent: upstream.UserAgent, RedirectURL: s.PublicURL + SSOCallbackPath}
	return agent.DiscoverOpenID(ctx, oauth.OpenIDClient{Issuer: row.Issuer, ID: row.ClientID, Secret: secret.New(string(clientSecret)), GroupsClaim: row.GroupsClaim})
}
