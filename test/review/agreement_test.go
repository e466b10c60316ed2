package review

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

var (
	seeds = flag.Int("seeds", 3, "how many random sequences to take")
	steps = flag.Int("steps", 50, "the length of each")
)

var verdicts = map[string]string{ran: "runs", pending: "asks", refused: "refused", unknown: "hidden", lapsed: "hidden"}

func TestListingCallingTheIndexAndExplainAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			for i := 0; i < *steps && !t.Failed(); i++ {
				w.step()
				w.check(pick(w, w.callers...))
			}
			t.Logf("Outcomes: %v", w.seen)
		})
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{model: model{threshold: 1, standing: true}, Rand: rand.New(rand.NewPCG(seed, 0)), t: t, g: start(t), names: map[string]bool{}, seen: map[string]int{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The steps:\n%s", strings.Join(w.history, "\n"))
		}
	})
	w.do("setting set index-threshold 1")
	w.do("setting set max-pending 100000")
	for _, name := range []string{"ann", "bob"} {
		a := &modelAgent{name: name, allow: newEntries(), approve: newEntries(), threshold: -1}
		a.allow.patterns["*"] = true
		w.agents = append(w.agents, a)
		w.callers = append(w.callers, caller{a, w.g.agent(name, "--allow *"), false}, caller{a, w.g.unattended(name), true})
	}
	return w
}

func (w *world) explain(c caller, args ...string) []agent.Explanation {
	return ask[[]agent.Explanation](w.g, fmt.Sprintf("tool explain --agent %s --unattended=%t", c.name, c.unattended), args...)
}

func (w *world) check(c caller) {
	w.history = append(w.history, fmt.Sprintf("# checking %s, unattended %t", c.name, c.unattended))
	list, want := listed(w.t, c.Client), map[string]string{}
	var indexed, indexes []string
	for _, provider := range providers {
		shown, behind := w.shown(c, provider)
		all := map[string]string{}
		for name, tools := range shown {
			if all[name] = summary(tools); !slices.Contains(behind, name) {
				want[name] = all[name]
			}
		}
		if indexed = append(indexed, behind...); behind != nil {
			w.checkIndex(c, provider, list[provider+"_load_tool"].Description, all, behind)
			indexes = append(indexes, provider)
			for _, name := range []string{provider + "_load_tool", provider + "_call_tool"} {
				testenv.Equal(w.t, "the index tool", list[name].Name, name)
				delete(list, name)
			}
		}
	}
	_, offersResults := list[getResult]
	delete(list, getResult)
	w.checkDefinitions("tools/list", list, want)

	var explained, decided []string
	for _, e := range w.explain(c) {
		explained = append(explained, fmt.Sprintln(e.Connector, e.Tool, e.Verdict, e.Indexed))
	}
	for _, t := range w.tools(func(*tool) bool { return true }) {
		name, outcome := w.listedName(t), w.decide(c, t, false)
		decided = append(decided, fmt.Sprintln(t.id, name, verdicts[outcome], w.visible(c, t) && slices.Contains(indexed, name)))
		if outcome == pending && !offersResults {
			w.t.Errorf("%s asks, and %s is not listed", name, getResult)
		}
	}
	testenv.Equal(w.t, "explain", strings.Join(explained, ""), strings.Join(decided, ""))

	names := w.everyName()
	explainedName := pick(w, names...)
	for _, name := range names {
		ids := []string{"", "", pick(w, w.accounts...).id}
		for _, t := range w.named(name) {
			ids = append(ids, t.id)
		}
		w.checkCall(c, name, pick(w, ids...), pick(w, append(indexes, "")...), name == explainedName || len(w.named(name)) > 1 && w.sometimes())
	}
}

func (w *world) checkDefinitions(what string, list map[string]definition, want map[string]string) {
	got := map[string]string{}
	for name, d := range list {
		got[name] = strings.Join(append([]string{d.Description}, d.InputSchema.Properties["account"].Enum...), " ")
	}
	if !maps.Equal(got, want) {
		w.t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (w *world) checkIndex(c caller, provider, description string, shown map[string]string, behind []string) {
	load := provider + "_load_tool"
	for _, name := range w.everyName() {
		testenv.Equal(w.t, name+" is in "+load, strings.Contains(description, "\n"+name+":"), slices.Contains(behind, name))
	}
	w.checkDefinitions("a search", parseTools(w.t, c.Call(load, `{"query":"words","limit":50}`).Text()), shown)
	loaded := map[string]definition{}
	for names := range slices.Chunk(w.everyName(), 40) {
		quoted, _ := json.Marshal(append(names, behind[0]))
		maps.Copy(loaded, parseTools(w.t, c.Call(load, `{"names":`+string(quoted)+`}`).Text()))
	}
	w.checkDefinitions("loading every name", loaded, shown)
}

// checkCall calls a name, directly or through a provider's index.
func (w *world) checkCall(c caller, name, accountID, index string, explain bool) {
	w.serial++
	flagged := w.IntN(2) == 0
	sent := fmt.Sprintf(`{"n":%d,"flagged":%t}`, w.serial, flagged)
	arguments := sent
	if accountID != "" {
		arguments = `{"account":"` + accountID + `",` + sent[1:]
	}
	request := func(name string) (string, string) {
		if index == "" {
			return name, arguments
		}
		return index + "_call_tool", `{"name":"` + name + `","arguments":` + arguments + `}`
	}
	want, t := w.call(c, name, accountID, flagged)
	if tools := w.named(name); index != "" && tools != nil && tools[0].provider != index {
		want = unknown
	}
	w.seen[want]++
	called, with := request(name)
	if explain {
		testenv.Equal(w.t, "explain "+called+with, string(w.explain(c, called, with)[0].Verdict), verdicts[want])
	}

	before := w.callsSent()
	switch want {
	case unknown:
		const other = "no_such_tool"
		testenv.Equal(w.t, called+with, answer(c.Call(called, with), name), answer(c.Call(request(other)), other))
	case ran:
		testenv.Equal(w.t, called+with, c.Call(called, with).Text(), t.id+"/"+t.own+sent)
		before++
	case pending:
		expect(w.t, c.Client, called, with, want)
		w.waiting = append(w.waiting, waitingCall{c, t, flagged, sent})
	default:
		expect(w.t, c.Client, called, with, want)
	}
	testenv.Equal(w.t, "calls sent after "+called+with, w.callsSent(), before)
}

// answer is all of a response but its id and the name that was asked for.
func answer(r *mcptest.Response, asked string) string {
	body := strings.Replace(r.Body, `"id":`+string(r.ID), "", 1)
	return fmt.Sprint(r.Status, r.Header.Get("Content-Type"), strings.Replace(body, asked, "", 1))
}

func (w *world) callsSent() (n int) {
	for _, a := range w.accounts {
		n += len(a.server.Calls())
	}
	return n
}

type waitingCall struct {
	caller    caller
	tool      *tool
	flagged   bool
	arguments string
}

// approveWaiting says yes to the calls that have since been hidden or refused, which must not run.
func (w *world) approveWaiting() {
	records := ask[[]approval.Approval](w.g, "approval list")
	before := w.callsSent()
	for _, call := range w.waiting {
		i := slices.IndexFunc(records, func(r approval.Approval) bool {
			return strings.Join(strings.Fields(string(r.Arguments)), "") == call.arguments
		})
		if now := w.decide(call.caller, call.tool, call.flagged); i < 0 || now == ran || now == pending {
			continue
		}
		id := records[i].ID
		w.seen["approved too late"]++
		w.history = append(w.history, "approval approve "+id)
		w.g.Run("approval", "approve", id) // It may say at once that the call cannot run.
		result := func(c caller, id string) *mcptest.Response { return c.Call(getResult, `{"id":"`+id+`"}`) }
		var code string
		testenv.Eventually(w.t, "the call to end", func() bool {
			code = outcome(result(call.caller, id))
			return code != pending && code != "running"
		})
		testenv.Equal(w.t, "the result of "+call.arguments, code, "not_run")
		if other := pick(w, w.callers...); other != call.caller {
			testenv.Equal(w.t, "another token's result", answer(result(other, id), id), answer(result(other, "no-such-id"), "no-such-id"))
		}
	}
	testenv.Equal(w.t, "calls sent", w.callsSent(), before)
}
