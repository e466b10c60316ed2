package vault

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

func TestRacingStartsAgreeOnOnePrivateKeyFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")

	keys := make([]string, 8)
	var starts sync.WaitGroup
	for i := range keys {
		starts.Go(func() {
			key, err := LoadOrCreateKey(path)
			if err != nil {
				t.Error(err)
			}
			keys[i] = key.Reveal()
		})
	}
	starts.Wait()

	stored, _ := os.ReadFile(path)
	if keys = slices.Compact(keys); len(keys) != 1 || keys[0]+"\n" != string(stored) {
		t.Errorf("got keys %q, and %q in the file", keys, stored)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("Stat: got %v, %v; want mode 0600", info, err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestDamagedKeyFileIsKept(t *testing.T) {
	for _, content := range []string{"", plain} {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}

		_, err := LoadOrCreateKey(path)

		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), plain) {
			t.Errorf("got %v, want a failure that names the file and not its content", err)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("the file now holds %q", after)
		}
	}
}

func TestKeyFileNeedsItsFolder(t *testing.T) {
	if _, err := LoadOrCreateKey(filepath.Join(t.TempDir(), "missing", "key")); err == nil {
		t.Error("got a key that was not stored")
	}
}
