// Package vault encrypts secrets before they are stored.
//
// A sealed secret opens only with the same key and the same binding, so a
// stolen database holds nothing usable, and a row copied to another connector
// or origin does not open there.
package vault

import (
	"encoding/binary"
	"fmt"

	"github.com/tink-crypto/tink-go/v2/aead"
	"github.com/tink-crypto/tink-go/v2/tink"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// A Vault seals and unseals with one key. It is safe for concurrent use.
type Vault struct {
	cipher tink.AEAD
}

// Open returns the vault of a key made by [NewKey].
func Open(key secret.Value) (*Vault, error) {
	keys, err := decodeKey(key)
	if err != nil {
		return nil, badKey()
	}
	cipher, err := aead.New(keys)
	if err != nil {
		return nil, badKey()
	}
	return &Vault{cipher: cipher}, nil
}

// badKey leaves out the cause, which could quote the key.
func badKey() error {
	return fault.New(fault.Invalid, "The encryption key is not one that Toolwicket made, or it is incomplete.").
		Then("Copy the whole line of the original key into TOOLWICKET_KEY or the key file.")
}

// Seal encrypts plain and ties it to binding, which says what it is for.
func (v *Vault) Seal(plain []byte, binding ...string) ([]byte, error) {
	sealed, err := v.cipher.Encrypt(plain, associatedData(binding))
	if err != nil {
		return nil, fmt.Errorf("seal a secret: %w", err)
	}
	return sealed, nil
}

// Unseal returns what was sealed with this key and the very same binding.
func (v *Vault) Unseal(sealed []byte, binding ...string) ([]byte, error) {
	plain, err := v.cipher.Decrypt(sealed, associatedData(binding))
	if err != nil {
		return nil, fault.New(fault.Internal, "A stored secret cannot be decrypted: the key is another one, or the record was altered.").
			Then("Start Toolwicket with its original key, or enter the secret again.")
	}
	return plain, nil
}

// associatedData puts each part after its length, so that ("ab", "c") and
// ("a", "bc") differ. Stored secrets depend on this encoding.
func associatedData(binding []string) []byte {
	var data []byte
	for _, part := range binding {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return data
}
