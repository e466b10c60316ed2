package tooldef

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// appendName starts a member of an open object. The name is already quoted.
func appendName[Quoted ~string | ~[]byte](dst []byte, name Quoted) []byte {
	return append(append(mcp.Comma(dst), name...), ':')
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // Invalid UTF-8 is replaced, which is all we could do.
	return dst
}
