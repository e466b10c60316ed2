package vault

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

const plain = "canary-7f3a"

func open(t *testing.T, key secret.Value) *Vault {
	t.Helper()
	v, err := Open(key)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func seal(t *testing.T, v *Vault, binding ...string) []byte {
	t.Helper()
	sealed, err := v.Seal([]byte(plain), binding...)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestSecretOpensWithItsKeyAndBinding(t *testing.T) {
	key := NewKey()
	if !regexp.MustCompile(`^[\w-]+$`).MatchString(key.Reveal()) {
		t.Errorf("the key needs quoting: %q", key.Reveal())
	}
	v := open(t, key)
	sealed := seal(t, v, "github", "https://example.com")
	if bytes.Contains(sealed, []byte(plain)) || bytes.Equal(sealed, seal(t, v, "github", "https://example.com")) {
		t.Error("the sealed form gives the secret away")
	}

	pasted := secret.New(" " + key.Reveal() + "\r\n")
	if got, err := open(t, pasted).Unseal(sealed, "github", "https://example.com"); string(got) != plain || err != nil {
		t.Errorf("Unseal: got %q, %v", got, err)
	}
}

func TestSecretOpensWithNothingElse(t *testing.T) {
	v := open(t, NewKey())
	sealed := seal(t, v, "ab", "c")

	for _, binding := range [][]string{nil, {"abc"}, {"a", "bc"}, {"c", "ab"}, {"ab", "c", ""}, {"ab\x01c"}} {
		if _, err := v.Unseal(sealed, binding...); err == nil {
			t.Errorf("it opens under %q", binding)
		}
	}
	if _, err := open(t, NewKey()).Unseal(sealed, "ab", "c"); err == nil {
		t.Error("it opens with another key")
	}
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		for _, damaged := range [][]byte{altered, sealed[:i]} {
			if _, err := v.Unseal(damaged, "ab", "c"); err == nil {
				t.Errorf("it opens though damaged at byte %d", i)
			}
		}
	}
}

func TestBindingEncodingIsStable(t *testing.T) {
	if got := associatedData([]string{"ab", "", "c"}); string(got) != "\x02ab\x00\x01c" {
		t.Errorf("got %q: stored secrets would no longer open", got)
	}
}

func TestBadKeyIsNotEchoed(t *testing.T) {
	whole := NewKey().Reveal()
	bad := []string{"", "correct horse battery staple", strings.Repeat("0f", 32)}
	for end := 8; end < len(whole); end++ {
		bad = append(bad, whole[:end])
	}
	for _, key := range bad {
		_, err := Open(secret.New(key))
		if !fault.Is(err, fault.Invalid) || key != "" && strings.Contains(err.Error(), key) {
			t.Errorf("Open(%q): got %v", key, err)
		}
	}
}
