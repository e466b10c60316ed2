package configfile

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A shape says how a struct is written. It comes from the yaml tags, or else the json ones:
//
//	",key"     the field is the key under which the struct stands, so a slice of them is a mapping
//	",scalar"  the field alone is written in place of the struct
//	",always"  the field is written even when empty, unless it is nil
//	",json"    the field is JSON text, laid out as a block
type shape struct {
	key, scalar []int
	fields      []field
}

type field struct {
	name, option string
	index        []int
}

var shapes sync.Map // reflect.Type → *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := new(shape)
	if t.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(t) {
			switch name, option, _ := strings.Cut(cmp.Or(f.Tag.Get("yaml"), f.Tag.Get("json")), ","); {
			case option == "key":
				s.key = f.Index
			case option == "scalar":
				s.scalar = f.Index
			case name != "" && name != "-":
				s.fields = append(s.fields, field{name, option, f.Index})
			}
		}
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) field(name string) *field {
	if i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return &s.fields[i]
	}
	return nil
}

func (s *shape) names() string {
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}
