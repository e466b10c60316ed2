package snapshot

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// Parts returns the values that are set, by what a person calls them.
func (s *Secrets) Parts() map[string]secret.Value {
	parts := map[string]secret.Value{"address": s.Address, "token": s.Bearer}
	for name, value := range s.Headers {
		parts["header "+name] = value
	}
	if s.SignIn != nil {
		parts["client secret"] = s.SignIn.ClientSecret
	}
	if s.Local != nil {
		parts["address"], parts["command"] = secret.Value{}, s.Address
		for name, value := range s.Local.Env {
			parts["variable "+name] = value
		}
	}
	maps.DeleteFunc(parts, func(_ string, value secret.Value) bool { return value.IsZero() })
	return parts
}

// Missing fails if the connector came from a configuration file without some of
// its secrets. Its server is then neither contacted nor started.
func (s *Secrets) Missing() error {
	var names []string
	for name, value := range s.Parts() {
		if secret.IsMissing(value.Reveal()) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	return fault.New(fault.NeedsToken, "The connector was applied from a file without its %s.", strings.Join(names, ", ")).
		Then("An admin gives what is missing with toolwicket connector set, or in the file.")
}
