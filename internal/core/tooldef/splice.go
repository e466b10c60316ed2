package tooldef

import "github.com/go-json-experiment/json/jsontext"

// appendComma separates the next item from the last one in an open container.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// appendName starts a member of an open object. The name is already quoted.
func appendName[Quoted ~string | ~[]byte](dst []byte, name Quoted) []byte {
	return append(append(appendComma(dst), name...), ':')
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // Invalid UTF-8 is replaced, which is all we could do.
	return dst
}
