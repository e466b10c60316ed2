package tooldef

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// The markers of "Value Encoding" in the Streamable HTTP transport, 2026-07-28.
const (
	base64Prefix = "=?base64?"
	base64Suffix = "?="
)

// EncodeHeader returns s as the value of an Mcp-Name or Mcp-Param header:
// unchanged where HTTP can carry it, and otherwise in the =?base64?…?= form.
func EncodeHeader(s string) string {
	_, ambiguous := cutMarkers(s)
	if !ambiguous && s == strings.TrimSpace(s) && !strings.ContainsFunc(s, unprintable) {
		return s
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(s)) + base64Suffix
}

// DecodeHeader undoes [EncodeHeader]. It reports false for bad Base64, and for
// characters that should have been encoded.
func DecodeHeader(value string) (string, bool) {
	if strings.ContainsFunc(value, func(r rune) bool { return unprintable(r) && r != '\t' }) {
		return "", false
	}
	payload, encoded := cutMarkers(value)
	if !encoded {
		return value, true
	}
	decoded, err := base64.StdEncoding.DecodeString(payload)
	if err != nil || !utf8.Valid(decoded) {
		return "", false
	}
	return string(decoded), true
}

func cutMarkers(s string) (payload string, found bool) {
	found = strings.HasPrefix(s, base64Prefix) && strings.HasSuffix(s, base64Suffix)
	return strings.TrimSuffix(strings.TrimPrefix(s, base64Prefix), base64Suffix), found
}

func unprintable(r rune) bool { return r < ' ' || r > '~' }
