package followups_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/toolwicket/toolwicket/internal/core/verdict"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// An example is the manual's for one kind. Its commands begin after the connector's name.
type example struct {
	bind, start []string
	result      string
}

func documented(t *testing.T, kind *verdict.Kind) example {
	t.Helper()
	page, err := os.ReadFile(testenv.Path(t, "docs", "follow-ups.md"))
	if err != nil {
		t.Fatal(err)
	}
	section := regexp.MustCompile("(?s)### " + kind.Name + "\n.*?```sh\ntoolwicket followup bind (.*?)\ntoolwicket followup start (.*?)\n```\n\n```json\n(.*?)\n```").FindSubmatch(page)
	if section == nil {
		t.Fatalf("the manual has no example for %s", kind.Name)
	}
	words := func(line []byte) []string {
		fields, err := shell.Fields(string(line), func(string) string { return "" })
		if err != nil {
			t.Fatal(err)
		}
		return fields[1:]
	}
	return example{words(section[1]), words(section[2]), string(section[3])}
}

func (e example) tool() string { return e.bind[slices.Index(e.bind, "--tool")+1] }

type outcome struct{ result, why string }

func prometheus(value string) string { return `{"data":{"result":[{"value":[1,"` + value + `"]}]}}` }

// The baseline is the manual's result. These follow once the change has shipped.
var outcomes = map[string]map[string]outcome{
	"reduce-error-rate": {
		"passed":       {`{"series":[{"count":40},{"count":20}]}`, "Errors fell by 50%, from 120 to 60"},
		"failed":       {`{"series":[{"count":61}]}`, "short of the 50% asked"},
		"inconclusive": {`{"series":[]}`, "at least one number"},
	},
	"no-new-errors": {
		"passed":       {`{"issues":[{"id":"SHOP-2"}]}`, "No error group appeared"},
		"failed":       {`{"issues":[{"id":"SHOP-2"},{"id":"SHOP-3"}]}`, `lacked: "SHOP-3".`},
		"inconclusive": {`Please sign in again`, "could not read the result"},
	},
	"no-regression": {
		"passed":       {`{"issues":[{"id":"SHOP-4","status":"new"}]}`, "No resolved error came back"},
		"failed":       {`{"issues":[{"id":"SHOP-0","status":"regressed"}]}`, `back: "SHOP-0"`},
		"inconclusive": {`{"issues":null}`, "could not read the result"},
	},
	"verify-event-tracking": {
		"passed":       {`[{"event":"cart_saved","count":3},{"event":"cart_shared","count":1}]`, "Each named event has arrived"},
		"failed":       {`[{"event":"cart_saved","count":3},{"event":"cart_shared","count":0}]`, `did not arrive: "cart_shared".`},
		"inconclusive": {``, "result is empty"},
	},
	"measure-feature-adoption": {
		"passed":       {`{"users":500}`, "meets the target of 500"},
		"failed":       {`{"users":499}`, "reached 499, short of"},
		"inconclusive": {`{"users":null}`, "not a number"},
	},
	"no-metric-regression": {
		"passed":       {`{"entered":1000,"completed":240}`, "never more than 5% worse than its baseline of 0.25"},
		"failed":       {`{"entered":1000,"completed":230}`, "a change of 8%"},
		"inconclusive": {`{"entered":0,"completed":0}`, "NaN"},
	},
	"hold-latency-budget": {
		"passed":       {prometheus("0.199"), "was 199 at most"},
		"failed":       {prometheus("0.2"), "not under the budget of 200"},
		"inconclusive": {`{"data":{"result":[]}}`, "missing for 3 of 3 samples"},
	},
	"no-new-alerts": {
		"passed":       {`{"data":{"alerts":[{"labels":{"alertname":"DiskFilling"},"state":"firing"},{"labels":{"alertname":"Slow"},"state":"pending"}]}}`, "No monitor fired"},
		"failed":       {`{"data":{"alerts":[{"labels":{"alertname":"Slow"},"state":"firing"}]}}`, `baseline: "Slow"`},
		"inconclusive": {`{"status":"error"}`, "no such key"},
	},
	"verify-deploy-health": {
		"passed":       {`{"version":"v2.4.0","ready":3,"desired":3}`, `"v2.4.0" became live and healthy`},
		"failed":       {`{"version":"v2.3.9","ready":3,"desired":3}`, "not live and healthy in any sample"},
		"inconclusive": {`{"version":"v2.4.0"}`, "no such key"},
	},
}

func TestTheManualsBindingsReachEachVerdict(t *testing.T) {
	t.Parallel()
	g := serve(t)
	for _, category := range verdict.Categories {
		for _, kind := range category.Kinds {
			t.Run(kind.ID, func(t *testing.T) {
				t.Parallel()
				g, e := g.in(t), documented(t, kind)
				runs := map[string]string{}
				for want := range exitCodes {
					name, m := strings.ReplaceAll(kind.ID, "-", "")+want[:1], newMonitor(t, e.result, mcptest.Options{Tools: []string{mcptest.Tool(e.tool(), true)}})
					g.Connect(name, m.URL, "--category", category.ID)
					g.Must(append([]string{"followup", "bind", name}, e.bind...)...)
					runs[want] = g.plan(append([]string{name}, e.start...)...)
					m.says(outcomes[kind.ID][want].result)
					g.run("ship", runs[want])
				}
				for want, id := range runs {
					if r := g.gate(want, outcomes[kind.ID][want].why, "wait", id); r.Baseline.Missing != "" || len(r.Samples) == 0 {
						t.Errorf("%s: got the baseline %+v and %d samples, want both as evidence", want, r.Baseline, len(r.Samples))
					}
				}
			})
		}
	}
}
