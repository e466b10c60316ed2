package tooldef

import (
	"strings"
	"testing"
)

func TestAppendListed(t *testing.T) {
	const (
		bare     = `"inputSchema":{"type":"object"}`
		list     = bare + `,"outputSchema":{"type":"array"}`
		booleans = `{"type":"object","properties":{"a":true,"b":false},"additionalProperties":false}`
		objects  = `{"type":"object","properties":{"a":{},"b":{"not":{}}},"additionalProperties":false}`
		exotic   = `"x":1.10,"inputSchema":{"$defs":{"z":{"const":9007199254740993}},"type":"object","title":"\u00e9"}`
		account  = `"account":{"type":"string","description":"The connected account to use.","enum":["eu","us"]}`
	)
	accounts := Listing{Modern: true, AccountArg: "account", Accounts: []string{"eu", "us"}}
	tests := []struct {
		name, members string
		listing       Listing
		want          string
	}{
		{"bytes survive", `"execution":{"taskSupport":"optional"},` + exotic, Listing{}, exotic},
		{"list output, modern", list, Listing{Modern: true}, list},
		{"list output, session era", list, Listing{}, bare},
		{"changed output", list, Listing{Modern: true, OmitOutputSchema: true}, bare},
		{"boolean schemas, modern", `"inputSchema":` + booleans, Listing{Modern: true}, `"inputSchema":` + booleans},
		{"boolean schemas, session era", `"inputSchema":` + booleans + `,"outputSchema":` + booleans, Listing{}, `"inputSchema":` + objects + `,"outputSchema":` + objects},
		{"account alone", list, accounts, `"inputSchema":{"type":"object","properties":{` + account + `},"required":["account"]},"outputSchema":{"type":"array"}`},
		{
			"account among others", `"inputSchema":{"required":["q"],"properties":{"q":{}},"type":"object"}`, accounts,
			`"inputSchema":{"required":["q","account"],"properties":{"q":{},` + account + `},"type":"object"}`,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.listing.Name = "acme_t"
			got := parse(t, tool(tt.members)).AppendListed([]byte("["), tt.listing)
			if want := `[{"name":"acme_t",` + tt.want + `}`; string(got) != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
			if warnings := parse(t, string(got[1:])).Warnings(); warnings != nil {
				t.Errorf("the listed tool has warnings: %q", warnings)
			}
		})
	}
}

func TestAccountArgGivesWayToTheToolsOwn(t *testing.T) {
	for keywords, want := range map[string]string{
		`"properties":{"account_id":{},"a":{"properties":{"account":{}}}}`:                        "account",
		`"properties":{"Account":{}}`:                                                             "toolwicket_account",
		`"required":["account"]`:                                                                  "toolwicket_account",
		`"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#"}],"$defs":{"a":{"properties":{"account":{}}}}`: "toolwicket_account",
		`"properties":{"account":{},"toolwic\u212Aet_account":{}}`:                                "toolwicket_account_2",
	} {
		if got := parse(t, taking(keywords)).AccountArg(); got != want {
			t.Errorf("%s: got %s, want %s", keywords, got, want)
		}
	}
}

func TestWarningsNameTheClient(t *testing.T) {
	for raw, want := range map[string]string{
		typical:                "",
		taking(`"oneOf":[{}]`): "oneOf at its root: Anthropic",
		taking(`"properties":{"oneOf":{"anyOf":[{}]},"$ref":{"default":{"type":"array"}}}`): "",
		taking(`"properties":{"a":{"type":"array"},"b":{"type":"array"}}`):                  "properties.a is an array without items: VS Code",
		taking(`"properties":{"a":{"$ref":"#"}}`):                                           "$ref: Gemini",
		taking(`"properties":{"a":{"type":["string","null"]}}`):                             "union of types: Gemini",
		tool(`"description":"` + strings.Repeat("é", 2048) + `"`):                           "",
		tool(`"description":"` + strings.Repeat("é", 2049) + `"`):                           "Claude Code",
	} {
		got := parse(t, raw).Warnings()
		if want == "" && got != nil || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%.100s: got %q, want %q", raw, got, want)
		}
	}
}
