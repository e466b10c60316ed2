// Package keyring proves that a key and a store belong together, and changes the key.
//
// The store holds one value, sealed with the key, that has the keys which every
// node must share. A key is the right one if it opens that value.
package keyring

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/state/wholefile"
)

const binding = "keyring"

// A Site says where an installation's store and key are.
type Site struct {
	Dir datadir.Dir
	// Database is a postgres:// address. Without one, the store is SQLite in Dir.
	Database secret.Value
	// Key encrypts secrets. Without one, it is a file in Dir.
	Key secret.Value
}

// Shared reports whether the store is on PostgreSQL.
func (s Site) Shared() bool { return s.Database.Reveal() != "" }

// KeyInFile reports whether the key is that of the data folder.
func (s Site) KeyInFile() bool { return s.Key.Reveal() == "" }

// OpenStore opens the store, and creates or migrates it.
func (s Site) OpenStore(ctx context.Context) (*store.Store, error) {
	if s.Shared() {
		return store.OpenPostgres(ctx, s.Database.Reveal())
	}
	return store.OpenSQLite(ctx, s.Dir.Path(datadir.Database))
}

// A Ring is the keys of one installation.
type Ring struct {
	Vault *vault.Vault
	// Made says that the key file did not exist before.
	Made bool

	key  secret.Value
	kept kept
}

// kept is what the store holds.
type kept struct {
	Signing []byte `json:"signing"`
	// Tickets is apart from Signing, since it alone lets its holder in.
	Tickets [32]byte `json:"tickets"`
	// Retired keys open what was on its way to the store when the key changed.
	Retired []string `json:"retired,omitempty"`
}

// Subkey returns a key for one purpose, which is the same on every node and for ever.
func (r *Ring) Subkey(purpose string) []byte {
	key, _ := hkdf.Expand(sha256.New, r.kept.Signing, purpose, sha256.Size) // It fails only for lengths far above this.
	return key
}

// TicketKey returns the key of the tokens that OAuth clients hold.
func (r *Ring) TicketKey() [32]byte { return r.kept.Tickets }

func newRing(key secret.Value, k kept) (*Ring, error) {
	retired := make([]secret.Value, len(k.Retired))
	for i, text := range k.Retired {
		retired[i] = secret.New(text)
	}
	v, err := vault.Open(key, retired...)
	if err != nil {
		return nil, err
	}
	return &Ring{Vault: v, key: key, kept: k}, nil
}

func (r *Ring) seal() ([]byte, error) {
	plain, err := json.Marshal(r.kept)
	if err != nil {
		return nil, err
	}
	return r.Vault.Seal(plain, binding)
}

// unseal returns nil if the key is not the store's.
func unseal(sealed []byte, key secret.Value) (*Ring, error) {
	v, err := vault.Open(key)
	if err != nil {
		return nil, err
	}
	var k kept
	if plain, err := v.Unseal(sealed, binding); err == nil && json.Unmarshal(plain, &k) == nil {
		return newRing(key, k)
	}
	return nil, nil
}

// Open returns the store's ring, and gives it one if it is new. The caller has claimed the data folder.
func Open(ctx context.Context, s *store.Store, site Site) (r *Ring, err error) {
	// Under the lock, nodes that start together agree, and one waits for a change of key.
	err = s.Write(ctx, func(tx *store.Tx) error {
		switch sealed, err := tx.LockKeyring(ctx); {
		case err != nil:
			return err
		case sealed != nil:
			r, err = site.unlock(sealed)
			return err
		}
		if r, err = site.create(); err != nil {
			return err
		}
		return r.save(ctx, tx)
	})
	return r, err
}

func (r *Ring) save(ctx context.Context, tx *store.Tx) error {
	sealed, err := r.seal()
	if err != nil {
		return err
	}
	return tx.SaveKeyring(ctx, sealed)
}

func (s Site) create() (r *Ring, err error) {
	key, made := s.Key, false
	if s.KeyInFile() {
		_, err = os.Stat(s.Dir.Path(datadir.Key))
		made = errors.Is(err, fs.ErrNotExist)
		if key, err = vault.LoadOrCreateKey(s.Dir.Path(datadir.Key)); err != nil {
			return nil, err
		}
	}
	k := kept{Signing: make([]byte, 32)}
	rand.Read(k.Signing)
	rand.Read(k.Tickets[:])
	if r, err = newRing(key, k); err == nil {
		r.Made = made
	}
	return r, err
}

// Check reports whether the site has the key to a sealed ring. It changes no file.
func (s Site) Check(sealed []byte) error {
	_, _, err := s.findKey(sealed)
	return err
}

func (s Site) unlock(sealed []byte) (*Ring, error) {
	r, file, err := s.findKey(sealed)
	if err == nil && file == nextKeyFile { // A change of key was cut off after its commit.
		err = wholefile.Rename(s.Dir.Path(nextKeyFile), s.Dir.Path(datadir.Key))
	}
	return r, err
}

// findKey never makes one: a new key in place of a lost one would only hide the loss.
func (s Site) findKey(sealed []byte) (_ *Ring, file string, err error) {
	if !s.KeyInFile() {
		r, err := unseal(sealed, s.Key)
		if r == nil {
			return nil, "", cmp.Or(err, s.wrongKey(sealed))
		}
		return r, "", err
	}
	for _, name := range []string{datadir.Key, nextKeyFile} {
		key, err := vault.LoadKey(s.Dir.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, "", err
		}
		if r, err := unseal(sealed, key); r != nil || err != nil {
			return r, name, err
		}
	}
	return nil, "", s.wrongKey(sealed)
}

func (s Site) wrongKey(sealed []byte) error {
	f := fault.New(fault.Invalid, "The store was encrypted with a key that this node does not have. Its id is %s.", vault.KeyIDOf(sealed))
	if s.Shared() {
		return f.Then("Every node needs the same one in TOOLWICKET_KEY, or in %s. If the first node had none, it made that file in its own data folder.", s.Dir.Path(datadir.Key))
	}
	return f.Then("Put that key in TOOLWICKET_KEY, or back in %s.", s.Dir.Path(datadir.Key))
}

// Watch returns nil when ctx ends, or a failure once a shared store has another
// key. That befalls a node that was cut off from it while the key was changed.
func (r *Ring) Watch(ctx context.Context, s *store.Store) error {
	for s.Shared() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		// Without the database there is no news, and others report its absence.
		if sealed, err := s.Keyring(ctx); err == nil && vault.KeyIDOf(sealed) != r.Vault.KeyID() {
			return fault.New(fault.Conflict, "The store's key has been changed to %s, and this node has %s.", vault.KeyIDOf(sealed), r.Vault.KeyID()).
				Then("Start it again with the new key.")
		}
	}
	return nil
}
