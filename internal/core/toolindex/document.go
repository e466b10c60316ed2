package toolindex

import "github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"

// The fields of a tool, which say less about its purpose as they go on.
const (
	nameField = iota
	descriptionField
	argumentsField
	fieldCount
)

var fieldWeight = [fieldCount]float64{nameField: 3, descriptionField: 1, argumentsField: 0.3}

// A document is the terms of each field.
type document [fieldCount][]string

func documentOf(entry Entry) (doc document) {
	doc[nameField] = appendTerms(nil, entry.Name)
	doc[descriptionField] = appendTerms(appendTerms(nil, entry.Def.Title), entry.Def.Description)
	for name, schema := range rawjson.Value(entry.Def.Raw).Get("inputSchema").Get("properties").Members() {
		terms := appendTerms(doc[argumentsField], string(name.Text()))
		terms = appendTerms(terms, string(schema.Get("description").Text()))
		for choice := range schema.Get("enum").Elements() {
			terms = appendTerms(terms, string(choice.Text()))
		}
		doc[argumentsField] = terms
	}
	return doc
}
