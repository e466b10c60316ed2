package tooldef

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"
)

var (
	aTypeName   = oneOf("object", "array", "string", "number", "integer", "boolean", "null")
	someSchemas = expectation{want: "an array of schemas", accepts: arrayOf(isSchema)}
)

// ajvKeywords is what Ajv, the TypeScript client's validator, demands in order to compile a schema.
var ajvKeywords = fields{
	"type": {want: "a JSON type, or an array of them", accepts: func(v rawjson.Value) bool {
		return aTypeName.accepts(v) || arrayOf(aTypeName.accepts)(v)
	}},
	"enum":    {want: "an array with a value", accepts: func(v rawjson.Value) bool { return v.Kind() == '[' && len(v) > len("[]") }},
	"items":   {want: "a schema", accepts: func(v rawjson.Value) bool { return isSchema(v) || someSchemas.accepts(v) }},
	"pattern": {want: "a regular expression that JavaScript accepts", accepts: isJavaScriptPattern},
	"id":      {want: `spelled "$id"`, accepts: func(rawjson.Value) bool { return false }},

	"$ref": aString, "format": aString, "uniqueItems": aBoolean, "nullable": aBoolean,
	"required": {want: "an array", accepts: arrayOf(anything)},
	"allOf":    someSchemas, "anyOf": someSchemas, "oneOf": someSchemas,
	"properties": anObject, "patternProperties": anObject, "dependencies": anObject,
	"additionalProperties": aSchema, "propertyNames": aSchema, "contains": aSchema,
	"not": aSchema, "if": aSchema, "then": aSchema, "else": aSchema,
	"minimum": aNumber, "maximum": aNumber, "exclusiveMinimum": aNumber, "exclusiveMaximum": aNumber,
	"minLength": aNumber, "maxLength": aNumber, "minItems": aNumber, "maxItems": aNumber,
	"minProperties": aNumber, "maxProperties": aNumber, "multipleOf": aNumber,
}

// uncompilable says why the TypeScript client would throw on an outputSchema.
// It compiles each one while listing, so one failure loses every tool.
func uncompilable(output rawjson.Value) (problem string) {
	doc := document{root: output}
	dangling, hasNamedParts := "", false
	walk(output, pathFrom("outputSchema"), func(at path, schema, keyword, value rawjson.Value) {
		if problem != "" {
			return
		}
		switch field, ok := ajvKeywords[string(keyword.Text())]; {
		case ok && !field.accepts(value):
			problem = fmt.Sprintf("%s must be %s", append(at, keyword), field.want)
		case keyword.Is("nullable") && typeless(schema):
			problem = fmt.Sprintf(`%s has "nullable" without a type`, at)
		case keyword.Is("$anchor"), keyword.Is("$dynamicAnchor"), keyword.Is("$id") && len(at) > 1:
			hasNamedParts = true
		case keyword.Is("$ref") && dangling == "" && doc.resolve(value) == nil && !isMetaSchema(value):
			dangling = fmt.Sprintf("%s refers to %s, which is not in the schema", at, quote(string(value.Text())))
		}
	})
	if hasNamedParts {
		return problem // We follow only JSON pointers, so the reference may be sound.
	}
	return cmp.Or(problem, dangling)
}

func isMetaSchema(ref rawjson.Value) bool {
	return bytes.HasPrefix(ref.Text(), []byte("http://json-schema.org/draft-07/schema"))
}

// isJavaScriptPattern catches the habits of other languages that JavaScript's
// Unicode mode refuses: (?i), (?P<name>…), and escapes such as \_ and \Z.
func isJavaScriptPattern(v rawjson.Value) bool {
	pattern := v.Text()
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch rest := pattern[i+1:]; pattern[i] {
		case '\\':
			const escapes = `^$\.*+?()[]{}|/bBdDsSwWfnrtvcxupPk0123456789`
			if len(rest) == 0 || strings.IndexByte(escapes, rest[0]) < 0 && (!inClass || rest[0] != '-') {
				return false
			}
			i++
		case '[', ']':
			inClass = pattern[i] == '['
		case '(':
			if !inClass && len(rest) > 1 && rest[0] == '?' && strings.IndexByte(":=!<", rest[1]) < 0 {
				return false
			}
		}
	}
	return isString(v)
}
