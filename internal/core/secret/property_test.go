package secret

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func init() {
	// Repeatable by default; -rapid.seed=0 explores.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// escapeAtRandom spells text as the inside of a JSON string, in any legal way.
func escapeAtRandom(t *rapid.T, text string) string {
	var out strings.Builder
	for _, r := range text {
		short := strings.IndexRune(shortMeanings, r)
		switch way := rapid.IntRange(0, 5).Draw(t, "way"); {
		case way < 4 && r >= ' ' && r != '"' && r != '\\':
			out.WriteRune(r)
		case way < 5 && short >= 0:
			out.WriteString(`\` + shortEscapes[short:short+1])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out.WriteString(`\u`)
				for _, digit := range fmt.Sprintf("%04x", unit) {
					if rapid.Bool().Draw(t, "upper") {
						digit = unicode.ToUpper(digit)
					}
					out.WriteRune(digit)
				}
			}
		}
	}
	return out.String()
}

func TestEverySpellingIsMaskedAndNothingElse(t *testing.T) {
	// No secret can occur in the surroundings, which lack its first and last character.
	secrets := rapid.StringMatching(`K[a-fnu0-9A-F/\\"%+ \n<é€😀]{0,40}Z`)
	surroundings := rapid.StringMatching(`[g-t,."\n<é😀 ]{0,60}`)

	rapid.Check(t, func(t *rapid.T) {
		secret := secrets.Draw(t, "secret")
		before, after := surroundings.Draw(t, "before"), surroundings.Draw(t, "after")
		encode := rapid.SampledFrom([]func(string) string{strings.Clone, url.QueryEscape, url.PathEscape}).Draw(t, "encoding")
		spelling := encode(secret)
		for range rapid.IntRange(1, 4).Draw(t, "layers") {
			before, spelling, after = escapeAtRandom(t, before), escapeAtRandom(t, spelling), escapeAtRandom(t, after)
		}
		m := maskerOf(secret)
		doc, want := `["`+before+spelling+after+`"]`, `["`+before+masked+after+`"]`

		if got := m.JSON([]byte(doc)); string(got) != want {
			t.Fatalf("JSON(%s) = %s, want %s", doc, got, want)
		}
		if got := m.Text(doc); got != want {
			t.Fatalf("Text(%s) = %s, want %s", doc, got, want)
		}
	})
}

func FuzzJSONAgreesWithAFullDecode(f *testing.F) {
	f.Add(`{"tok/en":["a tok\/\u0065n b",1e400,null]}`, "tok/en")
	f.Add(`"\"p\\u00e9\\ud83d\\ude00!\""`, "pé😀!")
	f.Add(`["12345",12345,"\n12345\ud800","1%32345"]`, "12345")
	f.Add(`"\u0061aaaaaaaa\\"`, "aaaaa")
	f.Fuzz(func(t *testing.T, doc, secret string) {
		if !json.Valid([]byte(doc)) || !utf8.ValidString(doc) || secret == "" ||
			strings.ContainsAny(secret, "[] \ufffd") || strings.Contains(masked, secret) {
			t.Skip()
		}
		got := maskerOf(secret).JSON([]byte(doc))
		before, after := tokens(t, []byte(doc)), tokens(t, got)
		if len(before) != len(after) {
			t.Fatalf("the structure changed: %s", got)
		}
		for i, token := range before {
			want := token
			if text, ok := token.(string); ok {
				if strings.Contains(after[i].(string), secret) {
					t.Fatalf("the secret is still in %s", got)
				}
				if strings.ContainsAny(text, `\%`) {
					continue // Deeper layers may hold more.
				}
				want = strings.ReplaceAll(text, secret, masked)
			}
			if after[i] != want {
				t.Fatalf("%q became %q, want %q", token, after[i], want)
			}
		}
	})
}

func tokens(t *testing.T, doc []byte) (all []json.Token) {
	t.Helper()
	if !json.Valid(doc) || !utf8.Valid(doc) {
		t.Fatalf("not JSON: %s", doc)
	}
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		all = append(all, token)
	}
	return all
}
