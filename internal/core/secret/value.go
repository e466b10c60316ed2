// Package secret keeps credentials out of everything that people and agents see.
//
// A [Value] cannot be printed, logged or encoded by accident, and a [Masker]
// removes one from whatever a server sends back.
package secret

import (
	"fmt"
	"io"
	"log/slog"
)

const masked = "[masked]"

// A Value is a secret. Its text, JSON and log forms are all "[masked]", and only
// [Value.Reveal] gives it up. The zero Value is the empty secret.
type Value struct {
	_ [0]func() // == would compare pointers, not secrets.

	// fmt calls no methods on an unexported field, but it never follows a
	// pointer to a string either.
	text *string
}

// New returns text as a secret.
func New(text string) Value {
	if text == "" {
		return Value{}
	}
	return Value{text: &text}
}

// Reveal returns the secret itself.
func (v Value) Reveal() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

// IsZero reports whether the secret is empty.
func (v Value) IsZero() bool { return v.text == nil }

// String returns "[masked]".
func (Value) String() string { return masked }

// Format writes "[masked]", whatever the verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, masked) }

// MarshalText returns "[masked]". JSON, YAML and TOML encoders all use it.
func (Value) MarshalText() ([]byte, error) { return []byte(masked), nil }

// LogValue returns "[masked]".
func (Value) LogValue() slog.Value { return slog.StringValue(masked) }
