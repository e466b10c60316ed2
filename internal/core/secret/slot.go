package secret

import (
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// missing stands where a configuration file referred to a stored secret, and
// there was none. It is valid in an address, a header and a command, so it
// stays through every edit until a person replaces it.
const missing = "~missing-secret~"

// IsMissing reports whether a value, or a part of it, has yet to be given.
func IsMissing(value string) bool { return strings.Contains(value, missing) }

// A Slot is a value of a configuration file that may be a secret.
type Slot struct {
	// Text is the value itself.
	Text string `yaml:",scalar"`
	// Stored refers to what is stored in this very place. It is "true", or as
	// much of the value as may be shown.
	Stored string `yaml:"stored"`
	// Env and File say where Text was read from.
	Env  string `yaml:"env"`
	File string `yaml:"file"`
}

const wholly = "true"

// Hidden is the slot of a stored value of which nothing may be shown.
var Hidden = Slot{Stored: wholly}

// Hide returns the slot of a value that is secret as a whole.
func Hide(value string) Slot {
	if value == "" {
		return Slot{}
	}
	return Hidden
}

// Show returns the slot of a value, given its masked form.
func Show(value, shown string) Slot {
	if shown = strings.ReplaceAll(shown, missing, masked); shown == value && !strings.Contains(shown, masked) {
		return Slot{Text: value}
	}
	return Slot{Stored: shown}
}

// reference is Stored, or a masked text that a person has copied from a page.
func (s *Slot) reference() string {
	if strings.Contains(s.Text, masked) {
		return s.Text
	}
	return s.Stored
}

// Refers reports whether s stands for a stored value, and brings none.
func (s *Slot) Refers() bool { return s.reference() != "" }

// Fits reports whether s can mean the stored value that is shown as held.
func (s *Slot) Fits(held Slot) bool {
	return s.reference() == wholly || s.Refers() && s.reference() == held.Stored
}

// Resolve returns the value of s, which may be nil, where held is the one stored in
// its place. It fails if s refers to that and may not keep it, since it is owner's.
func (s *Slot) Resolve(held string, mayKeep bool, owner string) (string, error) {
	if s == nil {
		return "", nil
	}
	switch reference := s.reference(); {
	case reference == "":
		return s.Text, nil
	case held != "" && mayKeep:
		return held, nil
	case held != "" && !IsMissing(held):
		return "", fault.New(fault.Conflict, "The stored secret belongs to %s, and is used for no other.", owner).Then("Give it anew, or leave it out.")
	case strings.Contains(reference, masked):
		return strings.ReplaceAll(reference, masked, missing), nil
	}
	return missing, nil
}

// ShowOrigin returns the slot of an address whose whole path is secret.
func ShowOrigin(origin string) Slot { return Slot{Stored: origin + "/" + masked} }
