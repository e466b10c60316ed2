package paste

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Fill returns a copy of s with values, by name, in place of its placeholders.
// Each is escaped as its place in an address or in JSON requires.
//
// Placeholders then lists those that had no value. What a value holds is never
// taken for one, so give all the values in one call.
func (s Server) Fill(values map[string]string) Server {
	unfilled := map[string]bool{}
	fill := func(text string, escaperFor func(text string) escaper) string {
		found := findPlaceholders(text)
		if len(found) == 0 {
			return text
		}
		var out strings.Builder
		escape, done := escaperFor(text), 0
		for _, p := range found {
			value, ok := values[p.name]
			if !ok {
				unfilled[p.name] = true
				continue
			}
			out.WriteString(text[done:p.start])
			out.WriteString(escape(value, p.start))
			done = p.end
		}
		return out.String() + text[done:]
	}
	fillValue := func(text string) string { return fill(text, valueEscaper) }

	s.URL = fill(s.URL, addressEscaper)
	s.Bearer = fillValue(s.Bearer)
	s.Headers = mapValues(s.Headers, fillValue)
	s.Env = mapValues(s.Env, fillValue)
	s.Args = slices.Clone(s.Args)
	for i, arg := range s.Args {
		s.Args[i] = fillValue(arg)
	}
	s.Placeholders = slices.Sorted(maps.Keys(unfilled))
	s.moveBearer()
	return s
}

// An escaper makes a value fit at an offset of the text it was made for.
type escaper func(value string, offset int) string

var restorePort = strings.NewReplacer("%3A", ":", "%5B", "[", "%5D", "]")

// addressEscaper keeps a value within its part of the address, so that a
// tenant's name, say, cannot send the credential to another host.
func addressEscaper(address string) escaper {
	parts := splitAddress(address)
	return func(value string, offset int) string {
		switch {
		case offset == 0: // The whole address, or its base.
			return value
		case parts.host.holds(offset):
			return restorePort.Replace(percentEncode(value))
		case parts.path.holds(offset):
			return url.PathEscape(value)
		}
		return percentEncode(value)
	}
}

// valueEscaper serves a header, an argument or a variable. Those may be JSON, or
// an address such as a database's, whose path may well be a file's.
func valueEscaper(text string) escaper {
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return func(value string, _ int) string {
			quoted, _ := json.Marshal(value) // A string always encodes.
			return string(quoted[1 : len(quoted)-1])
		}
	}
	var parts addressParts
	if strings.Contains(text, "://") {
		parts = splitAddress(text)
	}
	return func(value string, offset int) string {
		if parts.userinfo.holds(offset) || parts.query.holds(offset) {
			return percentEncode(value)
		}
		return value
	}
}

// percentEncode avoids "+" for a space, which only a query reads back.
func percentEncode(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
