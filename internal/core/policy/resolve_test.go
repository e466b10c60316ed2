package policy

import (
	"cmp"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

func TestResolvePicksTheAccount(t *testing.T) {
	t.Parallel()
	off := func(c *call) { c.tool.Mode = catalog.Off }
	ownAccount := func(c *call) { c.tool.Reviewed = define("account", true) }
	for _, tt := range []struct {
		name       string
		work, home func(*call)
		arguments  string
		reason     Reason
		account    string
		sent       string
	}{
		{"named", all(), all(), `{"account":"home"}`, ModeRuns, "home", `{}`},
		{"its own mode", all(), asksFirst, `{"account":"home"}`, ModeAsks, "home", `{}`},
		{"unnamed", all(), all(), `{}`, BadAccount, "", ""},
		{"not a string", all(), all(), `{"account":["home"]}`, BadAccount, "", ""},
		{"the only one", off, all(), `{"a":1}`, ModeRuns, "home", `{"a":1}`},
		{"null", off, all(), `{"account":null}`, ModeRuns, "home", `{}`},
		{"a hidden one", off, all(), `{"account":"work"}`, BadAccount, "", ""},
		{"all hidden", off, access(catalog.PickedTools), `{"account":"home"}`, OutsideAccess, "home", `{}`},
		{"a lapsed one", all(unattended, mark(catalog.Lapsed)), all(), `{"account":"work"}`, MarkLapsed, "work", `{}`},
		{"the only one beside a lapsed one", all(unattended, mark(catalog.Lapsed)), all(), `{}`, UnattendedAsks, "home", `{}`},
		{"a tool's own account", ownAccount, all(), `{"account":"home","toolwicket_account":"work"}`, ModeRuns, "work", `{"account":"home"}`},
		{"first", all(), all(), `{ "account" : "work" ,  "a" : 1.0 }`, ModeRuns, "work", `{ "a" : 1.0 }`},
		{"between", all(), all(), `{"a": "\"account\"", "\u0061ccount": "work", "b": [ 1 ]}`, ModeRuns, "work", `{"a": "\"account\"", "b": [ 1 ]}`},
		{"last", all(), all(), `{"a": {"account": "x"}, "account": "work" }`, ModeRuns, "work", `{"a": {"account": "x"} }`},
	} {
		work, home := newCall("work"), newCall("home")
		tt.work(work)
		tt.home(home)
		arguments := []byte(tt.arguments)
		r := Resolve(work.Caller, &catalog.Route{Tools: []*catalog.Tool{work.tool, home.tool}}, arguments, must(mcp.ParseArguments(arguments)))
		account := cmp.Or(r.Tool, &catalog.Tool{Account: new(catalog.Account)}).Account.ID
		if r.Reason != tt.reason || account != tt.account || string(r.Arguments) != tt.sent {
			t.Errorf("%s: got %s for %q with %s, want %s for %q with %s", tt.name, r.Reason, account, r.Arguments, tt.reason, tt.account, tt.sent)
		}
	}
}
