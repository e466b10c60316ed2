package keyring

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/state/wholefile"
)

// nextKeyFile holds the new key until the store has it.
const nextKeyFile = "key.next"

// A Rotation is a change of key to make.
type Rotation struct {
	Site

	// Next is the new key. It may be left out if the key is in a file.
	Next secret.Value
	// Leaked also ends what the holder of the old key and a copy of the store could forge.
	Leaked bool
	Log    *slog.Logger
}

// Rotated is a change of key that has been made.
type Rotated struct {
	KeyID    string `json:"key_id"`
	OldKeyID string `json:"old_key_id"`
	// KeyFile and OldKeyFile are empty if the key is in no file.
	KeyFile    string `json:"key_file,omitempty"`
	OldKeyFile string `json:"old_key_file,omitempty"`
	Resealed   int    `json:"resealed"`
	// Damaged counts the values that not even the old key opened. They are left as they were.
	Damaged     int `json:"damaged"`
	GrantsEnded int `json:"grants_ended"`
}

// Rotate seals everything in the store with a new key, in one transaction, while no node runs.
//
// The new key is safe on disk, or with the operator, before that begins. So
// after a crash the store is wholly under one of two keys, and neither is lost.
func Rotate(ctx context.Context, r Rotation) (_ *Rotated, err error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	release, err := r.Dir.Claim(ctx)
	if fault.Is(err, fault.Conflict) {
		return nil, fault.From(err).Then("Stop it, change the key, and start it again.")
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	s, err := r.OpenStore(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	var done *Rotated
	var old *Ring
	if err = s.Write(ctx, func(tx *store.Tx) (err error) { old, err = r.current(ctx, tx); return err }); err != nil {
		return nil, err
	}
	// What a killed node left in its spool is under the old key too.
	log, err := audit.Open(r.Dir.Path(datadir.Spool), s, old.Vault, r.Log)
	if err != nil {
		return nil, err
	}
	if err := log.Close(ctx); err != nil {
		return nil, err
	}
	err = s.Write(ctx, func(tx *store.Tx) (err error) {
		if old, err = r.current(ctx, tx); err != nil {
			return err
		}
		// With the keyring locked, no further node can start.
		if err := awaitNoNodes(ctx, s); err != nil {
			return err
		}
		done, err = r.apply(ctx, tx, old)
		return err
	})
	if err == nil && r.KeyInFile() {
		err = wholefile.Rename(r.Dir.Path(nextKeyFile), done.KeyFile)
	}
	return done, err
}

// prepare settles the new key, and refuses what needs no look at the store.
func (r *Rotation) prepare() error {
	if _, err := os.Stat(r.Dir.Path(datadir.Database)); !r.Shared() && errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "There is no store in %s.", r.Dir).Then("Name the data folder with --data, or PostgreSQL with --database.")
	}
	if r.Next.Reveal() == "" {
		if !r.KeyInFile() {
			return fault.New(fault.Invalid, "The key is in TOOLWICKET_KEY, so Toolwicket has nowhere to keep a new one.").
				Then("Make one with toolwicket key new, keep it safe, and give it as TOOLWICKET_NEW_KEY beside the old one.")
		}
		r.Next = vault.NewKey()
	}
	if _, err := vault.Open(r.Next); err != nil {
		return fault.New(fault.Invalid, "TOOLWICKET_NEW_KEY does not hold a whole key.").Then("Give it the line that toolwicket key new prints.")
	}
	r.Next = secret.New(strings.TrimSpace(r.Next.Reveal()))
	return nil
}

// current locks the keyring, and opens it with the old key.
func (r *Rotation) current(ctx context.Context, tx *store.Tx) (*Ring, error) {
	sealed, err := tx.LockKeyring(ctx)
	if err != nil {
		return nil, err
	}
	if sealed == nil {
		return nil, fault.New(fault.NotFound, "The store has no key yet, as no node has run on it.").Then("Check --data and --database.")
	}
	if already, err := unseal(sealed, r.Next); err != nil {
		return nil, err
	} else if already != nil {
		return nil, fault.New(fault.Conflict, "The store already has the new key, %s.", already.Vault.KeyID()).Then("Start every node with that key.")
	}
	old, err := r.unlock(sealed)
	if err == nil && slices.Contains(old.kept.Retired, r.Next.Reveal()) {
		return nil, fault.New(fault.Invalid, "The new key is one that this store has had before.").Then("Make another with: toolwicket key new")
	}
	return old, err
}

// awaitNoNodes allows the database a moment to notice that the last one has stopped.
func awaitNoNodes(ctx context.Context, s *store.Store) error {
	for tries := 10; ; tries-- {
		live, err := s.LiveNodes(ctx)
		others := len(live) - 1
		if err != nil || others == 0 {
			return err
		}
		if tries == 0 {
			return fault.New(fault.Conflict, "Nodes are serving from this database: %d.", others).Then("Stop them all, change the key, and start them with the new one.")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (r *Rotation) apply(ctx context.Context, tx *store.Tx, old *Ring) (done *Rotated, err error) {
	k := old.kept
	if k.Retired = append(slices.Clone(k.Retired), strings.TrimSpace(old.key.Reveal())); r.Leaked {
		rand.Read(k.Tickets[:])
	}
	next, err := newRing(r.Next, k)
	if err != nil {
		return nil, err
	}
	done = &Rotated{KeyID: next.Vault.KeyID(), OldKeyID: old.Vault.KeyID()}
	if r.KeyInFile() {
		// Older backups open with no other key, and this may be its only copy.
		done.KeyFile, done.OldKeyFile = r.Dir.Path(datadir.Key), r.Dir.Path("key."+done.OldKeyID+".old")
		if err := errors.Join(writeKey(done.OldKeyFile, old.key), writeKey(r.Dir.Path(nextKeyFile), next.key)); err != nil {
			return nil, err
		}
	}
	reseal := func(sealed []byte, binding ...string) ([]byte, error) {
		sealed, err := next.Vault.Reseal(sealed, binding...)
		if errors.Is(err, vault.ErrUnseal) {
			done.Damaged++
			return nil, nil
		} else if sealed != nil {
			done.Resealed++
		}
		return sealed, err
	}
	if err := tx.Reseal(ctx, reseal); err != nil {
		return nil, err
	}
	if err := audit.Reseal(ctx, tx, reseal); err != nil {
		return nil, err
	}
	if err := next.save(ctx, tx); err != nil {
		return nil, err
	}
	detail := "from %s to %s"
	if r.Leaked {
		if done.GrantsEnded, err = tx.RevokeGrants(ctx); err != nil {
			return nil, err
		}
		detail += ", after a leak: the sign-ins of OAuth clients are ended"
	}
	return done, change.Offline(next.Vault).Record(ctx, tx, change.Scope{Actor: change.Recovery, Workspace: change.Installation},
		change.Action{Name: "key.rotate", Target: done.KeyID}, detail, done.OldKeyID, done.KeyID)
}

func writeKey(path string, key secret.Value) error {
	return wholefile.Replace(path, func(w io.Writer) error {
		_, err := io.WriteString(w, key.Reveal()+"\n")
		return err
	})
}
