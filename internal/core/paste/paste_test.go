package paste_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/paste"
)

var update = flag.Bool("update", false, "rewrite the wanted output in testdata")

// canary stands for a secret in the cases that fail.
const canary = "canary"

func TestParse(t *testing.T) { runCases(t, "parse", paste.Parse) }

func TestParseClientFile(t *testing.T) { runCases(t, "client", paste.ParseClientFile) }

// runCases runs the archives in a folder of testdata. Each has an input, and
// wants either a failure or its servers, one to a line.
func runCases(t *testing.T, folder string, parse func([]byte) ([]paste.Server, error)) {
	for path, archive := range readCases(t, folder) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			input, want := archive.Files[0].Data, &archive.Files[1].Data
			servers, err := parse(input)
			if err != nil && strings.Contains(err.Error(), canary) {
				t.Errorf("the failure shows a secret: %v", err)
			}
			got := outcome(t, servers, err)
			if *update {
				*want = got
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if !bytes.Equal(got, *want) {
				t.Errorf("got\n%swant\n%s", got, *want)
			}

			fromWindows := append([]byte("\ufeff"), bytes.ReplaceAll(input, []byte("\n"), []byte("\r\n"))...)
			servers, err = parse(fromWindows)
			if got := outcome(t, servers, err); !bytes.Equal(got, *want) {
				t.Errorf("with a BOM and CRLF, got\n%swant\n%s", got, *want)
			}
		})
	}
}

func readCases(tb testing.TB, folder string) map[string]*txtar.Archive {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*.txtar"))
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no cases in %s: %v", folder, err)
	}
	cases := map[string]*txtar.Archive{}
	for _, path := range paths {
		if cases[path], err = txtar.ParseFile(path); err != nil {
			tb.Fatal(err)
		}
	}
	return cases
}

func outcome(t *testing.T, servers []paste.Server, err error) []byte {
	t.Helper()
	var out bytes.Buffer
	if err != nil {
		f := fault.From(err)
		out.WriteString(string(f.Code) + "\n" + f.Message + "\n" + f.Next + "\n")
	}
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, s := range servers {
		if err := encoder.Encode(s); err != nil {
			t.Fatal(err)
		}
	}
	return out.Bytes()
}

func TestParseRefuses(t *testing.T) {
	const n = 100_000
	tests := []struct {
		name, text string
		want       fault.Code
	}{
		{"nothing", "", paste.EmptyPaste},
		{"only blanks", "\ufeff \u00a0\u200b\r\n", paste.EmptyPaste},
		{"another encoding", "{\"command\": \"caf\xe9\"}", paste.BadSyntax},
		{"too long", strings.Repeat("x", 4<<20+1), fault.TooLarge},
		{"deep JSON", strings.Repeat(`{"a":`, n), paste.BadSyntax},
		{"deep JSON behind a comment", `{/* " */ "a":` + strings.Repeat("[", n), paste.BadSyntax},
		{"deep YAML", "servers: " + strings.Repeat("[", n), paste.NoServer},
		{"deep TOML key", "[" + strings.Repeat("a.", n) + "a]", paste.BadSyntax},
		{"deep TOML value", "a = " + strings.Repeat("[", 100) + strings.Repeat("]", 100), paste.BadSyntax},
		{"deep shell", "npx " + strings.Repeat("$(", n), paste.BadSyntax},
		{"variable used over and over", "A=" + strings.Repeat("x", n) + " npx mcp-remote https://a.test/" + strings.Repeat("${A}", 100), fault.TooLarge},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := paste.Parse([]byte(tt.text)); !fault.Is(err, tt.want) {
				t.Errorf("got %v, want code %s", err, tt.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, folder := range []string{"parse", "client"} {
		for _, archive := range readCases(f, folder) {
			f.Add(archive.Files[0].Data)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		before := bytes.Clone(text)
		pasted, pasteErr := paste.Parse(text)
		imported, importErr := paste.ParseClientFile(text)

		if !bytes.Equal(text, before) {
			t.Error("the input changed")
		}
		if (pasteErr == nil) == (len(pasted) == 0) {
			t.Errorf("got %d servers with error %v", len(pasted), pasteErr)
		}
		for _, err := range []error{pasteErr, importErr} {
			if err != nil && fault.From(err).Code == fault.Internal {
				t.Errorf("a person cannot act on %v", err)
			}
		}
		for _, s := range slices.Concat(pasted, imported) {
			if local := s.Transport == paste.Stdio; local != (s.Command != "") || local != (s.URL == "") {
				t.Errorf("neither local nor remote: %+v", s)
			}
			if again := s.Fill(nil); !reflect.DeepEqual(again, s) {
				t.Errorf("filling in nothing turned %+v into %+v", s, again)
			}
			if shown := s.Masked(); len(shown.Args) != len(s.Args) {
				t.Errorf("masking turned %q into %q", s.Args, shown.Args)
			}
			if slices.Contains(paste.Secrets(s.URL), "") {
				t.Errorf("an empty secret in %q", s.URL)
			}
		}
	})
}
