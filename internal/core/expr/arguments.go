package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"
)

// Decoding happens outside CEL's cost limit, so it has limits of its own.
const (
	maxDepth = 100
	maxItems = 1_000_000
)

// Arguments are one call's arguments. What one rule decodes, the next reuses,
// so they are not safe for concurrent use.
type Arguments struct {
	root  object
	items int // Members and elements found so far.
	// unreadable is set when the running rule touches a value that could not be
	// decoded. CEL alone would take it as merely unequal, in "in" and "==".
	unreadable error
	// measured is set for a tool's result, whose numbers are for arithmetic.
	measured bool
}

// NewArguments wraps a valid JSON object, which must not change while rules
// run. Empty input stands for no arguments.
func NewArguments(raw []byte) *Arguments {
	a := new(Arguments)
	a.root = object{args: a, raw: raw}
	return a
}

// decode returns raw as a CEL value, or a CEL error. Objects stay undecoded until they are looked into.
func (a *Arguments) decode(raw rawjson.Value, depth int) ref.Val {
	if depth > maxDepth {
		return types.NewErr("the arguments are nested more than %d levels deep", maxDepth)
	}
	switch raw.Kind() {
	case '"':
		return types.String(raw.Text())
	case '0':
		if a.measured {
			return decodeMeasure(raw)
		}
		return decodeNumber(raw)
	case 't':
		return types.True
	case 'f':
		return types.False
	case '{':
		return &object{args: a, raw: raw, depth: depth}
	case '[':
		return a.decodeList(raw, depth)
	}
	return types.NullValue
}

func (a *Arguments) decodeList(raw rawjson.Value, depth int) ref.Val {
	var list []ref.Val
	for element := range raw.Elements() {
		if a.items++; a.items > maxItems {
			return errTooManyItems()
		}
		value := a.decode(element, depth+1)
		if types.IsError(value) {
			return value
		}
		list = append(list, value)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, list)
}

func errTooManyItems() ref.Val {
	return types.NewErr("the arguments hold more than %d values", maxItems)
}

// decodeNumber goes by value, so that a caller cannot sway a rule by writing 100 as 100.0 or 1e2.
func decodeNumber(raw rawjson.Value) ref.Val {
	if n, ok := raw.Int(); ok {
		return types.Int(n)
	}
	if f, ok := raw.Fraction(); ok {
		return types.Double(f)
	}
	if n, ok := raw.Uint(); ok {
		return types.Uint(n)
	}
	return types.NewErr("a number is too large or too precise to compare exactly")
}

// An activation shows Arguments to CEL as the variable args.
type activation Arguments

func (a *activation) ResolveName(name string) (any, bool) { return &a.root, name == "args" }

func (*activation) Parent() interpreter.Activation { return nil }
