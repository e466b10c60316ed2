// Package sample makes the text that the upstream sends and the load driver
// expects. It reads like a real tool's answer, so a gateway that scans or
// decodes it pays a realistic price.
package sample

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

const paragraph = `## Ticket %d: "Export fails" for large reports
Reported by Zoë Müller (São Paulo). The nightly job stops after about forty
minutes and leaves a partial file in C:\exports\daily. It happens only when
rows > 10000 && the locale is 日本語; smaller reports finish as they should.
	log: {"level":"warn","msg":"retrying upload","attempt":3}
Next step — reproduce on staging, then add a regression test ✅

`

// Text returns exactly n bytes of valid UTF-8 prose with quotes,
// backslashes, newlines and non-ASCII characters.
func Text(n int) string {
	var text []byte
	for i := 1; len(text) <= n; i++ {
		text = fmt.Appendf(text, paragraph, i)
	}
	end := n
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + strings.Repeat(".", n-end)
}

// Escape returns s as the inside of a JSON string, without the quotes.
func Escape(s string) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // Encoding a string cannot fail.
	return buf.Bytes()[1 : buf.Len()-len("\"\n")]
}
