package paste

import (
	"cmp"
	"strings"
)

// settings are headers or environment variables. The zero value is ready to use.
type settings map[string]string

func (s *settings) set(name, value string) {
	if name == "" {
		return
	}
	if *s == nil {
		*s = settings{}
	}
	(*s)[name] = value
}

func (s *settings) setDefault(name, value string) {
	if _, ok := (*s)[name]; !ok {
		s.set(name, value)
	}
}

// setPair takes "NAME=value" or "Name: value". A lone name is left to fill in.
func (s *settings) setPair(pair, separator string) {
	name, value, hasValue := strings.Cut(pair, separator)
	name = strings.TrimSpace(name)
	switch {
	case hasValue && separator == ":":
		s.set(name, strings.TrimSpace(value))
	case hasValue:
		s.set(name, value)
	case isPlaceholderName(name):
		s.setDefault(name, variable(name))
	}
}

// read takes a map, a list of pairs, or the registry's list of {name, value, default}.
func (s *settings) read(n *node, separator string) {
	for _, item := range n.items() {
		switch {
		case n.is(object) && item.is(scalar):
			s.set(item.key, item.value)
		case n.is(list) && item.is(scalar):
			s.setPair(item.value, separator)
		case n.is(list):
			name := item.get("name").text()
			s.set(name, cmp.Or(item.get("value", "default").text(), variable(name)))
		}
	}
}
