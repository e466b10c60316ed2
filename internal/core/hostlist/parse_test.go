package hostlist

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

var canonical = map[string]string{
	" MCP.Internal.\n":        "mcp.internal", //nolint:gocritic // As it may be pasted.
	"mcp.internal.:08080":     "mcp.internal:8080",
	"my_app-1":                "my_app-1",
	"r3---edge.example":       "r3---edge.example",
	"Bücher.example":          "xn--bcher-kva.example",
	"127.0.0.1.":              "127.0.0.1",
	"127.0.0.1:3001":          "127.0.0.1:3001",
	"10.1.2.3/32":             "10.1.2.3",
	"10.1.2.3/8":              "10.0.0.0/8",
	"10.0.0.0/8:443":          "10.0.0.0/8:443",
	"::1":                     "::1",
	"[::1]":                   "::1",
	"::1:80":                  "::1:80",
	"[0:0::1]:80":             "[::1]:80",
	"fe80::1%eth0":            "fe80::1",
	"FD00::1/8":               "fd00::/8",
	"fd00::/8:443":            "[fd00::/8]:443",
	"[fd00::]/8:443":          "[fd00::/8]:443",
	"::ffff:10.0.0.1":         "10.0.0.1",
	"::ffff:10.0.0.0/104":     "10.0.0.0/8",
	"https://Wiki.corp/mcp":   "wiki.corp",
	"http://[::1]:3000/?k=v":  "[::1]:3000",
	"http://u:p@wiki.corp:80": "wiki.corp:80",
	"localhost:3001/mcp":      "localhost:3001",
	"wiki.corp/mcp?key=a:b":   "wiki.corp",
}

func TestParseIsCanonical(t *testing.T) {
	for text, want := range canonical {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseRefusesWithoutEchoing(t *testing.T) {
	for _, text := range []string{
		"", ".", ":80", "*.corp", "a..b", "a b", "a;canary", "-flag", "0\xc30", "[::1", strings.Repeat("a", 64),
		"wiki.corp:", "wiki.corp:0", "wiki.corp:65536", "wiki.corp:canary",
		"127.1", "2130706433", "0x7f000001", "010.0.0.1", "256.0.0.1", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/8x", "wiki.corp/8",
		"https:///canary", "https://a b/canary", "https://u:canary@/", "https://wiki.corp:x/?canary", "u:canary@wiki.corp",
	} {
		got, err := Parse(text)
		if !fault.Is(err, fault.Invalid) || fault.From(err).Next == "" || strings.Contains(err.Error(), "canary") {
			t.Errorf("Parse(%q) = %q, %v; want a failure with a next step", text, got, err)
		}
	}
}

func FuzzParseRoundTrips(f *testing.F) {
	for text := range canonical {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entry, err := Parse(text)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("Parse(%q): %v is not a failure", text, err)
			}
			return
		}
		if again, err := Parse(entry.String()); again != entry || err != nil {
			t.Fatalf("%q became %q, then %q, %v", text, entry, again, err)
		}
	})
}
