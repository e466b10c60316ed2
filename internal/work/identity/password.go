package identity

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// How many characters a password has.
const (
	MinPassword = 10
	MaxPassword = 1024
)

const (
	keySize = 32
	// hashFormat keeps the cost with each hash, so that it can be raised later.
	hashFormat = "argon2id m=%d t=%d %x %x"
)

// A passwordHash is an Argon2id key with what it takes to derive it again.
type passwordHash struct {
	memoryKiB, passes uint32
	salt, key         []byte
}

// blankHash has today's cost and a fresh salt. No password matches it.
func blankHash() passwordHash {
	salt := make([]byte, 16)
	rand.Read(salt)
	return passwordHash{memoryKiB: 19 << 10, passes: 2, salt: salt}
}

// hashing caps the memory and processors that sign-ins can take from calls.
var hashing = make(chan struct{}, 2)

func (h passwordHash) derive(ctx context.Context, password string) ([]byte, error) {
	select {
	case hashing <- struct{}{}:
		defer func() { <-hashing }()
		return argon2.IDKey([]byte(password), h.salt, h.passes, h.memoryKiB, 1, keySize), nil
	case <-time.After(30 * time.Second):
		return nil, fault.New(fault.RateLimited, "Too many people are signing in at once.").Then("Try again in a minute.")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// normalize makes a password the same from every keyboard, and reports whether
// its length is allowed.
func normalize(password string) (string, bool) {
	if len(password) > 16*MaxPassword { // No character is composed of that much.
		return "", false
	}
	password = norm.NFC.String(password)
	n := utf8.RuneCountInString(password)
	return norm.NFKC.String(password), MinPassword <= n && n <= MaxPassword
}

// hashPassword returns a new password as it is stored.
func hashPassword(ctx context.Context, password string) (string, error) {
	password, ok := normalize(password)
	if !ok {
		return "", fault.New(fault.Invalid, "A password has from %d to %d characters.", MinPassword, MaxPassword).Then("Any will do: try a few words.")
	}
	h := blankHash()
	key, err := h.derive(ctx, password)
	return fmt.Sprintf(hashFormat, h.memoryKiB, h.passes, h.salt, key), err
}

// matches takes as long when nothing is stored, as for an unknown email.
func matches(ctx context.Context, stored, password string) (bool, error) {
	h := blankHash()
	if stored != "" {
		if _, err := fmt.Sscanf(stored, hashFormat, &h.memoryKiB, &h.passes, &h.salt, &h.key); err != nil {
			return false, fmt.Errorf("reading a password's hash: %w", err)
		}
	}
	password, _ = normalize(password)
	key, err := h.derive(ctx, password)
	return err == nil && subtle.ConstantTimeCompare(key, h.key) == 1, err
}
