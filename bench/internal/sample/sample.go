// Package sample makes the text that the upstream sends and the load driver
// expects. It reads like a real tool's answer, so a gateway that scans or
// decodes it pays a realistic price.
package sample

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

// Kinds of payload.
const (
	Base64  = "base64"  // an image
	Nested  = "nested"  // records within records, of short strings
	Numbers = "numbers" // rows of measurements
)

// Payload returns a JSON value of a kind, of at least n bytes. Its names are
// sorted and its numbers short, so a gateway that decodes it writes the same bytes.
func Payload(kind string, n int) []byte {
	random := rand.NewChaCha8([32]byte{})
	if kind == Base64 {
		image := make([]byte, n/4*3)
		_, _ = random.Read(image) // It never fails.
		return append(base64.StdEncoding.AppendEncode([]byte(`"`), image), '"')
	}
	number := rand.New(random).IntN //nolint:gosec // It should repeat.
	b := []byte(`{"rows":[`)
	for len(b) < n {
		if kind == Numbers {
			b = fmt.Appendf(b, `[%d,%d.%d5,-0.%d1,%d],`, 1_790_000_000+number(1e6), number(1e3), number(100), number(1e4), number(10))
			continue
		}
		b = fmt.Appendf(b, `{"assignee":null,"author":{"id":%d,"login":"user%d","team":{"name":"Platform","path":["org","infra"]}},`+
			`"draft":false,"labels":[{"color":"d73a4a","name":"bug"},{"color":"0e8a16","name":"area/%d"}],"number":%d,"title":"Export %d fails for large reports"},`,
			number(1e7), number(1e4), number(50), number(1e5), number(1e3))
	}
	return append(b[:len(b)-1], "]}"...)
}
