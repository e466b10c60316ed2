package tooldef

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"
)

// schemaURL names the inputSchema to the compiler. Nothing is fetched from it.
const schemaURL = "tool:///inputSchema"

// Validate lists the ways in which args break the inputSchema. When the schema
// cannot be compiled, nothing is checked and skipped says why; the tool can
// still be called.
func (d *Definition) Validate(args []byte) (problems []string, skipped string) {
	if len(args) == 0 {
		args = []byte("{}")
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(args))
	if err != nil || !jsontext.Value(args).IsValid() {
		return []string{"The arguments are not valid JSON, or have a key twice."}, ""
	}
	// The validator does exact arithmetic, which an exponent such as 1e999999 makes very slow.
	if problem := overflow(args); problem != "" {
		return []string{problem + "."}, ""
	}
	schema, err := compileSchema(d.input)
	if err != nil {
		reason := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), schemaURL, "inputSchema")), " ")
		return nil, "The arguments were not checked, because the schema cannot be compiled: " + Visible(reason)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(instance)); ok {
		problems = appendCauses(nil, invalid)
	}
	slices.Sort(problems)
	return slices.Compact(problems), ""
}

func compileSchema(input rawjson.Value) (*jsonschema.Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(refusingLoader{})
	if err := compiler.AddResource(schemaURL, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// refusingLoader replaces the default one, which would read any file that a server's $ref names.
type refusingLoader struct{}

func (refusingLoader) Load(string) (any, error) {
	return nil, errors.New("references outside the schema are not followed")
}

// appendCauses keeps the innermost errors: those around them only say that something within failed.
func appendCauses(problems []string, err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 {
		return append(problems, Visible(strings.TrimPrefix(err.Error(), "at '': ")))
	}
	for _, cause := range err.Causes {
		problems = appendCauses(problems, cause)
	}
	return problems
}
