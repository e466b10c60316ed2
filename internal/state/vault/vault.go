// Package vault encrypts secrets before they are stored.
//
// A sealed secret opens only with the same key and the same binding, so a
// stolen database holds nothing usable, and a row copied to another connector
// or origin does not open there.
package vault

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tink-crypto/tink-go/v2/aead"
	"github.com/tink-crypto/tink-go/v2/core/cryptofmt"
	"github.com/tink-crypto/tink-go/v2/keyset"
	"github.com/tink-crypto/tink-go/v2/tink"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// A Vault seals with one key, and unseals with that and those that it has
// replaced. It is safe for concurrent use.
type Vault struct {
	cipher  tink.AEAD
	id      string
	retired []string
}

// Open returns the vault of keys made by [NewKey].
func Open(key secret.Value, retired ...secret.Value) (*Vault, error) {
	keys, err := decodeKey(key)
	if err != nil {
		return nil, badKey()
	}
	v, all := &Vault{id: formatID(keys.KeysetInfo().GetPrimaryKeyId())}, keyset.NewManagerFromHandle(keys)
	for _, key := range retired {
		id, err := addKey(all, key)
		if err != nil {
			return nil, badKey()
		}
		v.retired = append(v.retired, formatID(id))
	}
	if keys, err = all.Handle(); err == nil {
		v.cipher, err = aead.New(keys)
	}
	if err != nil {
		return nil, badKey()
	}
	return v, nil
}

// KeyID names the key that seals. It is no secret.
func (v *Vault) KeyID() string { return v.id }

// KeyIDOf names the key that a value says it was sealed with, or is empty.
func KeyIDOf(sealed []byte) string {
	if len(sealed) < cryptofmt.NonRawPrefixSize || sealed[0] != cryptofmt.TinkStartByte {
		return ""
	}
	return formatID(binary.BigEndian.Uint32(sealed[1:]))
}

func formatID(id uint32) string { return fmt.Sprintf("%08x", id) }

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

// ErrUnseal is the failure to unseal.
var ErrUnseal = fault.New(fault.Internal, "A stored secret cannot be decrypted: the key is another one, or the record was altered.").
	Then("Start Toolwicket with its original key, or enter the secret again.")

// Unseal returns what was sealed with this key and the very same binding.
func (v *Vault) Unseal(sealed []byte, binding ...string) ([]byte, error) {
	plain, err := v.cipher.Decrypt(sealed, associatedData(binding))
	if err != nil {
		return nil, ErrUnseal
	}
	return plain, nil
}

// Reseal seals anew what a retired key has sealed. For anything else it returns nil.
func (v *Vault) Reseal(sealed []byte, binding ...string) ([]byte, error) {
	if !slices.Contains(v.retired, KeyIDOf(sealed)) {
		return nil, nil
	}
	plain, err := v.Unseal(sealed, binding...)
	if err != nil {
		return nil, err
	}
	return v.Seal(plain, binding...)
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
