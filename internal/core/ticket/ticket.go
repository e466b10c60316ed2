// Package ticket makes text that Toolwicket hands out and later believes, without storing it.
//
// A ticket is encrypted and authenticated, so its holder can neither read nor
// alter it, and it opens only as the kind that it was made as.
package ticket

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/chacha20poly1305"
)

// The nonce is long enough to be random however many tickets strangers ask for.
const (
	nonceSize  = chacha20poly1305.NonceSizeX
	expirySize = 8
)

var encoding = base64.RawURLEncoding.Strict()

// A Kind seals and opens the tickets of one purpose. It is safe for concurrent use.
type Kind struct {
	cipher  cipher.AEAD
	prefix  string
	binding []byte
}

// NewKind returns the kind whose tickets start with prefix and are good only at audience.
func NewKind(key [32]byte, prefix, audience string) *Kind {
	aead, _ := chacha20poly1305.NewX(key[:]) // It fails only for a key of another size.
	return &Kind{aead, prefix, []byte(prefix + " " + audience)}
}

// Seal returns a ticket that holds content until it expires. The zero time is never.
func (k *Kind) Seal(content []byte, expires time.Time) string {
	plain := make([]byte, expirySize, expirySize+len(content))
	if !expires.IsZero() {
		binary.BigEndian.PutUint64(plain, uint64(expires.UnixMilli())) //nolint:gosec // It is after 1970.
	}
	nonce := make([]byte, nonceSize)
	rand.Read(nonce)
	return k.prefix + encoding.EncodeToString(k.cipher.Seal(nonce, nonce, append(plain, content...), k.binding))
}

// Open returns the content of a ticket of this kind that has not expired.
func (k *Kind) Open(ticket string, now time.Time) (content []byte, ok bool) {
	text, ok := strings.CutPrefix(ticket, k.prefix)
	if !ok {
		return nil, false
	}
	raw, err := encoding.DecodeString(text)
	if err != nil || len(raw) < nonceSize {
		return nil, false
	}
	sealed := raw[nonceSize:]
	plain, err := k.cipher.Open(sealed[:0], raw[:nonceSize], sealed, k.binding)
	if err != nil {
		return nil, false
	}
	if expires := int64(binary.BigEndian.Uint64(plain)); expires != 0 && now.UnixMilli() >= expires { //nolint:gosec // Seal wrote it.
		return nil, false
	}
	return plain[expirySize:], true
}

// Of is a [Kind] whose tickets hold a T, which must be plain data.
type Of[T any] struct{ Kind *Kind }

// Seal is [Kind.Seal] for a value.
func (o Of[T]) Seal(v T, expires time.Time) string {
	content, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // T is not plain data.
	}
	return o.Kind.Seal(content, expires)
}

// Open is [Kind.Open] for a value.
func (o Of[T]) Open(ticket string, now time.Time) (v T, ok bool) {
	content, ok := o.Kind.Open(ticket, now)
	return v, ok && json.Unmarshal(content, &v) == nil
}
