package configfile

import (
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func TestMain(m *testing.M) {
	// A default, which -rapid.seed overrides.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// awkward makes texts that YAML would read as something else, or that a reviewer would not see.
var awkward = rapid.Custom(func(t *rapid.T) string {
	parts := []string{
		"a", " ", "\n", "\r", "\t", "#", ": ", "- ", "'", `"`, `\`, "{", "[", ",", "*", "&", "!", "|", ">", "%", "@", "`", "?", "~", "<<", "---", "null", "true", "off",
		"1.10", "0x1f", "007", "1e3", "2001-01-01", "\x00", "\x7f", "\u0085", "\u00a0", "\u2028", "\u202e", "\ue000", "\ufeff", "\ufffd", "\uffff", "é", "😀", "❤️",
		strings.Repeat("long ", 250),
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 4).Draw(t, "parts"), "")
})

func TestAnyTextComesBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			text := awkward.Draw(t, "text")
			quoted, _ := jsontext.AppendQuote(nil, text)
			definition := `{"name":` + string(quoted) + `,"a":{` + string(quoted) + `:{"b":{"c":1.10}}}}`
			want := file{Version: formatVersion, Hosts: []string{text}, Connectors: []connectorSpec{{Spec: connector.Spec{
				ID: text, URL: &secret.Slot{Text: text}, Token: &secret.Slot{Stored: text + "."},
				Tools: []connector.ToolSpec{{Own: text, Rules: []catalog.Rule{{When: text}}, Definition: definition}},
			}}}}
			written, err := encode(want)
			if err != nil || !isVisible(written) {
				t.Fatalf("encode gave %q, %v", written, err)
			}
			got, err := parse(written, nil)
			if err != nil {
				t.Fatalf("%v, for:\n%s", err, written)
			}
			tool := &got.Connectors[0].Tools[0]
			compact, _ := jsontext.AppendFormat(nil, []byte(tool.Definition), jsontext.PreserveRawStrings(true))
			if tool.Definition = string(compact); !reflect.DeepEqual(got.file, want) {
				t.Fatalf("got %+v, from:\n%s", got.file, written)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("version: 1\nconnectors:\n  a: &a {url: {env: A}, tools: {t: {mode: run, rules: [{when: x}]}}}\n  b: {<<: [*a]}\n")
	f.Add("version: 1\nagents: &a {a: {allow: [{ending: x}, *a]}}\nhosts: !!binary x\n")
	f.Add("version: 1\n? [a]\n: b\n\u0085\uffff")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text, nil); err != nil && (fault.Is(err, fault.Internal) || !strings.HasPrefix(err.Error(), "Line ")) {
			t.Errorf("got %v, want a failure with its line", err)
		}
	})
}
