package paste_test

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"log"
	"maps"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/toolwicket/toolwicket/internal/core/paste"
)

func TestMain(m *testing.M) {
	// A fixed seed, so that a failure repeats. -rapid.seed overrides it.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func TestEverySyntaxGivesTheServerBack(t *testing.T) {
	syntaxes := map[string]func(*rapid.T, paste.Server) string{
		"JSON": func(t *rapid.T, s paste.Server) string {
			indent := rapid.SampledFrom([]string{"", "  ", "\t", "\u00a0\u00a0"}).Draw(t, "indent")
			return string(must(json.MarshalIndent(config("mcpServers", s), "", indent)))
		},
		"YAML": func(t *rapid.T, s paste.Server) string {
			return string(must(yaml.Dump(config("extensions", s), yaml.WithIndent(rapid.IntRange(2, 8).Draw(t, "indent")))))
		},
		"TOML": func(_ *rapid.T, s paste.Server) string { return string(must(toml.Marshal(config("mcp_servers", s)))) },
		"add":  func(_ *rapid.T, s paste.Server) string { return addCommand(s) },
		"add-json": func(_ *rapid.T, s paste.Server) string {
			return "claude mcp add-json " + quote(s.Name) + " " + quote(string(must(json.Marshal(entry(s)))))
		},
		"link": func(_ *rapid.T, s paste.Server) string {
			return "cursor://anysphere.cursor-deeplink/mcp/install?name=" + url.PathEscape(s.Name) +
				"&config=" + base64.StdEncoding.EncodeToString(must(json.Marshal(entry(s))))
		},
	}
	for name, render := range syntaxes {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			want := drawServer(t)
			text := asSaved(t, render(t, want))
			got, err := paste.Parse(text)
			if err != nil || !reflect.DeepEqual(got, []paste.Server{want}) {
				t.Fatalf("Parse(%q)\ngot  %+v, %v\nwant %+v", text, got, err, want)
			}
		}))
	}
}

func drawServer(t *rapid.T) paste.Server {
	value := rapid.StringMatching(`[a-f0-9é日]([a-f0-9éß日 "'\\#:=,&|;*\[\]-]{0,10}[a-f0-9ü])?`)
	values := func(label, names string) map[string]string {
		if m := rapid.MapOfN(rapid.StringMatching(names), value, 0, 3).Draw(t, label); len(m) > 0 {
			return m
		}
		return nil
	}
	s := paste.Server{
		Name:      rapid.StringMatching(`[a-zé][a-zA-Zñ0-9 ._-]{0,10}[a-z]`).Draw(t, "name"),
		Transport: rapid.SampledFrom([]string{paste.HTTP, paste.SSE, paste.Stdio}).Draw(t, "transport"),
	}
	if s.Transport == paste.Stdio {
		s.Command = rapid.SampledFrom([]string{"npx", "uvx", `C:\Program Files\kelp.exe`}).Draw(t, "command")
		s.Args = rapid.SliceOfN(value, 1, 4).Draw(t, "args")
		s.Env = values("env", `[A-F][A-F_]{0,6}`)
		return s
	}
	s.URL = rapid.StringMatching(`https?://[a-z]{1,8}\.test(:8443)?(/mcp|/sse|/café)?(\?a=1&b=%2F)?`).Draw(t, "url")
	s.Bearer = rapid.StringMatching(`[a-f0-9._=+/]{0,20}`).Draw(t, "bearer")
	s.Headers = values("headers", `X-[A-Za-z]{1,6}`)
	return s
}

// asSaved returns text as a docs page, an editor or Windows may leave it.
func asSaved(t *rapid.T, text string) []byte {
	margin := strings.Repeat(" ", rapid.IntRange(0, 4).Draw(t, "margin"))
	text = margin + strings.ReplaceAll(text, "\n", "\n"+margin)
	if rapid.Bool().Draw(t, "fenced") {
		text = "Here's the config:\n\n```\n" + text + "\n```\nThen restart."
	}
	text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end"))
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	return must(rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().Bytes([]byte(text)))
}

func config(section string, s paste.Server) map[string]any {
	return map[string]any{section: map[string]any{s.Name: entry(s)}}
}

func entry(s paste.Server) map[string]any {
	if s.Transport == paste.Stdio {
		return map[string]any{"command": s.Command, "args": s.Args, "env": s.Env}
	}
	return map[string]any{"type": s.Transport, "url": s.URL, "headers": allHeaders(s)}
}

func allHeaders(s paste.Server) map[string]string {
	headers := map[string]string{}
	maps.Copy(headers, s.Headers)
	if s.Bearer != "" {
		headers["Authorization"] = "Bearer " + s.Bearer
	}
	return headers
}

func addCommand(s paste.Server) string {
	lines := []string{"claude mcp add --transport " + s.Transport + " " + quote(s.Name)}
	headers := allHeaders(s)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, "--header "+quote(name+": "+headers[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		lines = append(lines, "-e "+name+"="+quote(s.Env[name]))
	}
	lines = append(lines, "-- "+quote(s.URL+s.Command))
	for _, arg := range s.Args {
		lines = append(lines, quote(arg))
	}
	return strings.Join(lines, " \\\n  ")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
