package policy

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

func TestMain(m *testing.M) {
	// A default, which -rapid.seed overrides.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func define(property string, readOnly bool) *tooldef.Definition {
	return must(tooldef.Parse(fmt.Appendf(nil, `{"name":"pay","inputSchema":{"type":"object","properties":{%q:{}}},"annotations":{"readOnlyHint":%t}}`, property, readOnly)))
}

var everything = &Allowlist{Entries{Patterns: []Pattern{{Text: "*"}}}}

// A call starts as one that runs by its mode.
type call struct {
	Caller
	tool      *catalog.Tool
	arguments string
}

func newCall(account string) *call {
	def := define("amount", true)
	return &call{
		Caller{Agent: &Agent{Tools: everything, Approved: new(Allowlist)}, StandingApprovals: true},
		&catalog.Tool{
			Account: &catalog.Account{ID: account, Provider: "acme", Access: catalog.AllTools},
			Own:     "pay", Name: "acme_pay", Reviewed: def, Offered: def, Mode: catalog.Runs, Mark: catalog.Marked,
		},
		`{"amount":5}`,
	}
}

func (c *call) decide() Decision { return Decide(c.Caller, c.tool, []byte(c.arguments)) }

func rule(effect catalog.Effect, when string) func(*call) {
	compiled := must(expr.CompileRule(when))
	return func(c *call) {
		c.tool.Rules = append(c.tool.Rules, catalog.Rule{Effect: effect, When: when, Message: "Too much.", Compiled: compiled})
	}
}

func all(edits ...func(*call)) func(*call) {
	return func(c *call) {
		for _, edit := range edits {
			edit(c)
		}
	}
}

func unattended(c *call) { c.Unattended = true }
func asksFirst(c *call)  { c.tool.Mode = catalog.AsksFirst }
func approved(c *call)   { c.Approved = everything }
func noStanding(c *call) { c.StandingApprovals = false }
func loseClaim(c *call)  { c.tool.Offered = define("amount", false) }

func access(a catalog.Access) func(*call) { return func(c *call) { c.tool.Account.Access = a } }
func mark(m catalog.Mark) func(*call)     { return func(c *call) { c.tool.Mark = m } }

var lines = []struct {
	line    int
	when    func(*call)
	verdict Verdict
	reason  Reason
}{
	{1, func(c *call) { c.tool.Account.Disabled = true }, Hidden, ConnectorDisabled},
	{1, func(c *call) { c.tool.Reviewed = nil }, Hidden, NotReviewed},
	{1, func(c *call) { c.tool.Offered = nil }, Hidden, RemovedByServer},
	{1, func(c *call) { c.tool.Reviewed = &tooldef.Definition{Withheld: "Broken."} }, Hidden, Withheld},
	{1, func(c *call) { c.tool.Mode = catalog.Off }, Hidden, ModeOff},
	{2, all(access(catalog.PickedTools), func(c *call) { c.tool.Picked = false }), Hidden, OutsideAccess},
	{2, all(access(catalog.ReadOnlyTools), loseClaim), Hidden, OutsideAccess},
	{2, all(access(catalog.ReadOnlyTools), func(c *call) { c.tool.Reviewed = define("amount", false) }), Hidden, OutsideAccess},
	{3, func(c *call) { c.Tools = new(Allowlist) }, Hidden, NotAllowed},
	{3, func(c *call) { c.Accounts = map[string][]string{"acme": {}} }, Hidden, OtherAccount},
	{4, all(unattended, mark(catalog.Unmarked)), Hidden, NotMarked},
	{4, all(unattended, mark(catalog.Lapsed)), Hidden, MarkLapsed},
	{5, rule(catalog.Deny, "args.amount > 1"), Refused, RuleDenies},
	{6, rule(catalog.Ask, "args.amount > 1"), Asks, RuleAsks},
	{6, rule(catalog.Deny, "args.missing > 1"), Asks, RuleFailed},
	{6, rule(catalog.Run, "args.missing > 1"), Asks, RuleFailed},
	{6, loseClaim, Asks, LostClaim},
	{7, all(), Runs, ModeRuns},
	{7, all(mark(catalog.Lapsed), noStanding, rule(catalog.Deny, "args.amount > 9")), Runs, ModeRuns},
	{7, all(access(catalog.PickedTools), func(c *call) { c.tool.Picked = true }), Runs, ModeRuns},
	{8, all(asksFirst, approved), Runs, StandingApproval},
	{8, all(unattended, approved), Runs, StandingApproval},
	{8, all(asksFirst, rule(catalog.Run, "args.amount < 9")), Runs, RuleRuns},
	{9, asksFirst, Asks, ModeAsks},
	{9, unattended, Asks, UnattendedAsks},
	{9, all(asksFirst, approved, rule(catalog.Run, "true"), noStanding), Asks, ModeAsks},
}

func TestTheNineLines(t *testing.T) {
	t.Parallel()
	for i, tt := range lines {
		c := newCall("work")
		tt.when(c)
		if d := c.decide(); d.Verdict != tt.verdict || d.Reason != tt.reason || sentences[d.Reason] == "" {
			t.Errorf("case %d, of line %d: got %+v (%s), want %s for %s", i, tt.line, d, d.Sentence(), tt.verdict, tt.reason)
		}
		if listed := Decide(c.Caller, c.tool, nil).Verdict != Hidden; listed != (tt.verdict != Hidden) {
			t.Errorf("case %d, of line %d: listed is %t", i, tt.line, listed)
		}
	}
}

func TestTheFirstLineThatAppliesWins(t *testing.T) {
	t.Parallel()
	// Lines 7 to 9 differ by mode and token, so no call fits two of them.
	for i, first := range lines {
		for j, later := range lines {
			if first.line >= later.line || first.line > 6 {
				continue
			}
			c := newCall("work")
			all(later.when, first.when)(c)
			if d := c.decide(); d.Reason != first.reason {
				t.Errorf("case %d over case %d: got %s, want %s", i, j, d.Reason, first.reason)
			}
		}
	}
}

func TestTheStrictestRuleDecidesInAnyOrder(t *testing.T) {
	t.Parallel()
	rules := []func(*call){rule(catalog.Run, "true"), rule(catalog.Ask, "true"), rule(catalog.Deny, "true")}
	for n, want := range []Verdict{Runs, Asks, Refused} {
		c := newCall("work")
		all(asksFirst, all(rules[:n+1]...))(c)
		for range 2 {
			if d := c.decide(); d.Verdict != want {
				t.Errorf("%+v: got %+v, want %s", c.tool.Rules, d, want)
			}
			slices.Reverse(c.tool.Rules)
		}
	}
}
