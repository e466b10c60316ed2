package vault

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/tink-crypto/tink-go/v2/aead"
	"github.com/tink-crypto/tink-go/v2/insecurecleartextkeyset"
	"github.com/tink-crypto/tink-go/v2/keyset"

	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// NewKey returns a new key as one line of text that needs no quoting in a shell.
// It is a Tink keyset of one key.
func NewKey() secret.Value {
	var encoded bytes.Buffer
	keys, err := keyset.NewHandle(aead.AES256GCMKeyTemplate())
	if err == nil {
		err = insecurecleartextkeyset.Write(keys, keyset.NewBinaryWriter(&encoded))
	}
	if err != nil {
		panic(err) // The template is fixed, and neither randomness nor a buffer fails.
	}
	return secret.New(base64.RawURLEncoding.EncodeToString(encoded.Bytes()))
}

func decodeKey(key secret.Value) (*keyset.Handle, error) {
	encoded, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(key.Reveal()))
	if err != nil {
		return nil, err
	}
	return insecurecleartextkeyset.Read(keyset.NewBinaryReader(bytes.NewReader(encoded)))
}

func addKey(to *keyset.Manager, key secret.Value) (id uint32, err error) {
	keys, err := decodeKey(key)
	if err != nil {
		return 0, err
	}
	entry, err := keys.Primary()
	if err != nil {
		return 0, err
	}
	return to.AddKey(entry.Key())
}
