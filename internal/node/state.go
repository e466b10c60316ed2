package node

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

type state struct {
	store *store.Store
	vault *vault.Vault
	// signingKey is kept sealed in the store, so it is the same on every node.
	signingKey []byte
}

// openState opens the store and the vault, and proves that they belong together.
func (n *Node) openState(ctx context.Context) (_ *state, err error) {
	c, st := n.config, new(state)
	if c.Database.Reveal() == "" {
		st.store, err = store.OpenSQLite(ctx, c.Dir.Path(datadir.Database))
	} else {
		st.store, err = store.OpenPostgres(ctx, c.Database.Reveal())
	}
	if err != nil {
		return nil, err
	}
	n.onClose(func(context.Context) error { return st.store.Close() })

	wrongKey := fault.New(fault.Invalid, "The store was encrypted with a key that this node does not have.").
		Then("Put that key in TOOLWICKET_KEY, or back in %s.", c.Dir.Path(datadir.Key))
	if st.store.Shared() {
		wrongKey = wrongKey.Then("Every node needs the same one in TOOLWICKET_KEY. If the first node had none, it made the file %q in its data folder.", datadir.Key)
	}
	key, made := c.Key, false
	if key.Reveal() == "" {
		// A new key in place of a lost one would only hide the loss.
		if _, err := os.Stat(c.Dir.Path(datadir.Key)); errors.Is(err, fs.ErrNotExist) {
			if used, err := st.store.HasSigningKey(ctx); err != nil {
				return nil, err
			} else if used {
				return nil, wrongKey
			}
			made = true
		}
		if key, err = vault.LoadOrCreateKey(c.Dir.Path(datadir.Key)); err != nil {
			return nil, err
		}
	}
	if st.vault, err = vault.Open(key); err != nil {
		return nil, err
	}

	const binding = "signing key"
	fresh := make([]byte, 32)
	rand.Read(fresh)
	sealed, err := st.vault.Seal(fresh, binding)
	if err != nil {
		return nil, err
	}
	err = st.store.Write(ctx, func(tx *store.Tx) (err error) {
		sealed, err = tx.SigningKey(ctx, sealed)
		return err
	})
	if err != nil {
		return nil, err
	}
	if st.signingKey, err = st.vault.Unseal(sealed, binding); err != nil {
		if made { // Another node was first, so this key has sealed nothing.
			_ = os.Remove(c.Dir.Path(datadir.Key))
		}
		return nil, wrongKey
	}
	if made && st.store.Shared() {
		c.Log.Warn("Made the database's key, as TOOLWICKET_KEY is not set. Keep a copy, and give it to every other node as TOOLWICKET_KEY", "file", c.Dir.Path(datadir.Key))
	}
	return st, nil
}
