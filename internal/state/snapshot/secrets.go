package snapshot

import (
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// Secrets are what it takes to reach a connector's server.
type Secrets struct {
	// Address is a secret as a whole, since its path or query may hold a key.
	Address secret.Value
	Bearer  secret.Value
	Headers map[string]secret.Value
}

// Equal reports whether the two reach the same server in the same way.
func (s *Secrets) Equal(other *Secrets) bool {
	same := func(a, b secret.Value) bool { return a.Reveal() == b.Reveal() }
	return s == other || same(s.Address, other.Address) && same(s.Bearer, other.Bearer) && maps.EqualFunc(s.Headers, other.Headers, same)
}

type sealedSecrets struct {
	Address string            `json:"address"`
	Bearer  string            `json:"bearer,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// binding ties sealed secrets to their row, so that someone who can write to
// the database cannot move them to a connector of their own.
func binding(c *store.Connector) []string {
	return []string{"connector", c.Workspace, c.UID, c.Origin}
}

// Seal stores s in c, whose workspace, uid and origin must be final.
func (s *Secrets) Seal(v *vault.Vault, c *store.Connector) error {
	sealed := sealedSecrets{Address: s.Address.Reveal(), Bearer: s.Bearer.Reveal(), Headers: map[string]string{}}
	for name, value := range s.Headers {
		sealed.Headers[name] = value.Reveal()
	}
	plain, err := json.Marshal(sealed)
	if err != nil {
		return err
	}
	c.Sealed, err = v.Seal(plain, binding(c)...)
	return err
}

func unsealSecrets(v *vault.Vault, c *store.Connector) (*Secrets, error) {
	plain, err := v.Unseal(c.Sealed, binding(c)...)
	if err != nil {
		return nil, fmt.Errorf("secrets of connector %s: %w", c.ID, err)
	}
	var sealed sealedSecrets
	if err := json.Unmarshal(plain, &sealed); err != nil {
		return nil, fmt.Errorf("secrets of connector %s are damaged", c.ID) // The cause might quote them.
	}
	s := &Secrets{Address: secret.New(sealed.Address), Bearer: secret.New(sealed.Bearer), Headers: map[string]secret.Value{}}
	for name, value := range sealed.Headers {
		s.Headers[name] = secret.New(value)
	}
	return s, nil
}
