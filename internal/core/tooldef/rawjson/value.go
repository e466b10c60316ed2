// Package rawjson finds the parts of JSON text without decoding or copying it,
// so that what is passed on keeps its digits, its escapes and its order.
//
// It does not validate: give it text that jsontext has accepted. On anything
// else its answers mean nothing, but it neither panics nor loops.
package rawjson

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is the text of one JSON value. Nil stands for an absent one, so
// look-ups can be chained.
type Value []byte

// Kind returns the kind of v, or 0 when it is absent.
func (v Value) Kind() jsontext.Kind { return jsontext.Value(v).Kind() }

// IsBool reports whether v is true or false.
func (v Value) IsBool() bool { return v.Kind() == 't' || v.Kind() == 'f' }

// Members yields each name, still quoted, and value of an object.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		for rest := v.inside('{'); ; {
			var name, value Value
			name, rest = cutValue(rest)
			value, rest = cutValue(rest)
			if value == nil || !yield(name, value) {
				return
			}
		}
	}
}

// Elements yields each element of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := v.inside('['); ; {
			var element Value
			element, rest = cutValue(rest)
			if element == nil || !yield(element) {
				return
			}
		}
	}
}

// Tokens yields every bracket, name and scalar in v, in one pass.
func (v Value) Tokens() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := skipSeparators(v); len(rest) > 0; {
			n := tokenLen(rest)
			if !yield(rest[:n:n]) {
				return
			}
			rest = skipSeparators(rest[n:])
		}
	}
}

// Get returns the named member of an object, or nil.
func (v Value) Get(name string) Value {
	for key, value := range v.Members() {
		if key.Is(name) {
			return value
		}
	}
	return nil
}

// Text returns the content of a string, and nil for any other kind. Unless
// the string has escapes, the result shares v's memory.
func (v Value) Text() []byte {
	if len(v) < 2 || v[0] != '"' {
		return nil
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), []byte(v)) // Valid, by the package's contract.
	return text
}

// Is reports whether v is the string s, however it is escaped.
func (v Value) Is(s string) bool { return len(v) >= len(s)+2 && v[0] == '"' && string(v.Text()) == s }

// inside returns what follows the opening bracket, or nil if v has another.
func (v Value) inside(bracket byte) Value {
	if v = skipSeparators(v); len(v) > 0 && v[0] == bracket {
		return v[1:]
	}
	return nil
}

// cutValue splits off the next whole value; there is none at a closing bracket.
func cutValue(v Value) (value, rest Value) {
	v = skipSeparators(v)
	if len(v) == 0 || v[0] == '}' || v[0] == ']' {
		return nil, nil
	}
	if v[0] != '{' && v[0] != '[' {
		n := tokenLen(v)
		return v[:n:n], v[n:]
	}
	for i, depth := 0, 0; i < len(v); i++ {
		switch v[i] {
		case '"':
			i += stringLen(v[i:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return v[: i+1 : i+1], v[i+1:]
			}
		}
	}
	return nil, nil
}

func tokenLen(v Value) int {
	switch v[0] {
	case '"':
		return stringLen(v)
	case '{', '}', '[', ']':
		return 1
	}
	n := 1
	for n < len(v) && !isSeparator(v[n]) && v[n] != '}' && v[n] != ']' {
		n++
	}
	return n
}

func stringLen(v Value) int {
	for end := 1; ; end++ {
		n := bytes.IndexByte(v[end:], '"')
		if n < 0 {
			return len(v)
		}
		end += n
		backslashes := 0
		for v[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end + 1
		}
	}
}

func skipSeparators(v Value) Value {
	for len(v) > 0 && isSeparator(v[0]) {
		v = v[1:]
	}
	return v
}

func isSeparator(c byte) bool { return c == ',' || c == ':' || c <= ' ' }
