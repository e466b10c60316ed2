package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// LoadOrCreateKey returns the key in the file at path, first making one that
// only its owner can read if there is no such file. It never replaces a file,
// not even a damaged one: that would lose every stored secret.
func LoadOrCreateKey(path string) (secret.Value, error) {
	key, err := loadKey(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	// If another process got there first, its key is the one.
	if err := createFile(path, NewKey().Reveal()+"\n"); err != nil && !errors.Is(err, fs.ErrExist) {
		return secret.Value{}, fmt.Errorf("create the key file: %w", err)
	}
	return loadKey(path)
}

func loadKey(path string) (secret.Value, error) {
	text, err := os.ReadFile(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return secret.Value{}, fmt.Errorf("read the key file: %w", err)
	}
	key := secret.New(strings.TrimSpace(string(text)))
	if _, err := Open(key); err != nil {
		return secret.Value{}, fault.New(fault.Invalid, "%s does not hold a whole encryption key.", path).
			Then("Restore it from a backup: stored secrets open with no other key.")
	}
	return key, nil
}

// createFile makes path appear whole or not at all, also across a power cut.
func createFile(path, content string) error {
	dir := filepath.Dir(path)
	draft, err := os.CreateTemp(dir, ".key-*") // Mode 0600.
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // Only a stray draft is at stake.

	_, err = draft.WriteString(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if path exists.
	if err := os.Link(draft.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	dir, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
