package review

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

var (
	providers = []string{"acme", "acme_eu"}
	ownNames  = []string{"search", "create", "purge"}
)

// A world takes each random step in both the model and a gateway.
type world struct {
	model
	*rand.Rand
	t       *testing.T
	g       gateway
	callers []caller
	names   map[string]bool // all that were ever given
	waiting []waitingCall
	serial  int
	history []string
	seen    map[string]int // outcomes
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) sometimes() bool { return w.IntN(4) == 0 }

func (w *world) do(format string, args ...any) {
	w.t.Helper()
	w.history = append(w.history, fmt.Sprintf(format, args...))
	w.g.do(w.history[len(w.history)-1])
}

// step mostly opens things up, or soon nothing would be left to see.
func (w *world) step() {
	if len(w.accounts) < 2 {
		w.add()
		return
	}
	a, ag := pick(w, w.accounts...), pick(w, w.agents...)
	steps := []func(){
		func() { w.changeServer(a) }, func() { w.changeServer(a); w.reprobe(a) }, func() { w.reprobe(a); w.review(a, "accept") },
		func() { w.review(a, "accept") }, func() { w.review(a, "confirm-marks") }, func() { w.setAccess(a) },
		func() { w.limitAccounts(ag, a) }, func() { w.setThresholds(ag) }, w.switchStanding, w.approveWaiting,
		func() {
			if len(w.accounts) < 4 {
				w.add()
			} else {
				w.remove(a)
			}
		},
	}
	if reviewed := w.tools(func(t *tool) bool { return t.reviewed != none }); reviewed != nil {
		t := pick(w, reviewed...)
		steps = append(steps, func() { w.setMode(t) }, func() { w.setRule(t) }, func() { w.mark(t.account) },
			func() { w.editList(ag, &ag.allow, "allow", "disallow", t) }, func() { w.editList(ag, &ag.approve, "approve", "unapprove", t) })
	}
	pick(w, steps...)()
}

func (a *account) publish() {
	var tools []string
	for own, s := range a.live {
		tools = append(tools, saying(mcptest.Tool(own, s.readOnly), s.words))
	}
	a.server.SetTools(tools...)
}

func (w *world) add() {
	w.serial++
	a := &account{id: "c" + strconv.Itoa(w.serial), provider: pick(w, providers...), access: "all", keep: w.sometimes(), live: map[string]spec{}, tools: map[string]*tool{}}
	a.server = mcptest.NewServer(w.t, mcptest.Options{Modern: w.sometimes(), Call: func(r *mcptest.Request) string {
		return mcptest.Text(a.id + "/" + r.Params.Name + string(r.Params.Arguments))
	}})
	for i, own := range ownNames {
		if i == 0 || !w.sometimes() {
			a.live[own] = spec{pick(w, "Old words", "Old words", "Old words", "New words"), i == 0}
		}
	}
	a.publish()
	w.do("connector add %s --yes --name %s --provider %s --keep-names=%t", a.server.URL, a.id, a.provider, a.keep)
	w.accounts = append(w.accounts, a)
	w.probe(a, true)
	w.accept(a)
	for _, t := range a.tools {
		t.picked = t.mode != "off"
	}
	w.mark(a)
}

func (w *world) remove(a *account) {
	w.do("connector remove %s --yes", a.id)
	for _, t := range a.tools {
		w.drop(t)
	}
	w.accounts = slices.DeleteFunc(w.accounts, func(other *account) bool { return other == a })
}

func (w *world) changeServer(a *account) {
	if own := pick(w, ownNames...); w.sometimes() && len(a.live) > 1 {
		delete(a.live, own)
	} else {
		a.live[own] = spec{pick(w, "Old words", "New words"), w.IntN(2) == 0}
	}
	w.history = append(w.history, fmt.Sprint("# ", a.id, " lists ", a.live))
	a.publish()
}

func (w *world) reprobe(a *account) {
	w.do("connector reprobe %s", a.id)
	w.probe(a, true)
}

// review accepts or confirms the stored version, which has the gateway look at the server first.
func (w *world) review(a *account, action string) {
	command := fmt.Sprintf("connector %s %s --version %s", action, a.id, w.g.show(a.id).Version)
	if !a.disabled && w.probe(a, false) {
		w.history = append(w.history, command+" # is refused")
		w.g.fails("conflict", command)
		return
	}
	if w.do("%s", command); action == "accept" {
		w.accept(a)
		return
	}
	for _, t := range a.tools {
		if t.mark == "lapsed" && t.offered != none {
			t.mark = "valid"
		}
	}
}

func (w *world) setAccess(a *account) {
	a.access, a.disabled = pick(w, "all", "all", "read-only", "picked"), w.sometimes()
	w.do("connector set %s --access %s --disable=%t --enable=%t", a.id, a.access, a.disabled, !a.disabled)
}

func (w *world) setMode(t *tool) {
	t.mode, t.picked = pick(w, "run", "ask", "off"), !w.sometimes()
	w.do("tool set %s/%s --mode %s --picked=%t", t.id, t.own, t.mode, t.picked)
}

func (w *world) setRule(t *tool) {
	t.rule = pick(w, "deny", "ask", "run")
	w.do("tool rule remove %s/%s all", t.id, t.own)
	w.do("tool rule add %s/%s --%s args.flagged", t.id, t.own, t.rule)
}

func (w *world) mark(a *account) {
	for _, t := range w.tools(func(t *tool) bool { return t.account == a && t.reviewed == t.offered }) {
		t.mark = pick(w, "", "valid")
		w.do("tool set %s/%s --unattended=%t", t.id, t.own, t.mark != "")
	}
}

func (w *world) editList(a *modelAgent, list *entries, add, remove string, t *tool) {
	name := t.name
	if t.apart != "" && !list.except[name] && w.sometimes() {
		name = t.apart
	}
	endings := add == "allow"
	switch w.IntN(4) {
	case 0:
		pattern := pick(w, "*", "*", t.provider+"_*", t.own)
		if pattern == t.own && (!endings || list.names[pattern]) {
			pattern = "*"
		}
		*list = newEntries()
		list.patterns[pattern] = true
		w.do("agent set %s --%s %s", a.name, add, pattern)
	case 1:
		delete(list.names, name)
		delete(list.patterns, name)
		list.except[name] = list.except[name] || slices.ContainsFunc(w.named(name), list.covers)
		w.do("agent %s %s %s", remove, a.name, name)
	default:
		if endings && name == t.own && !list.except[name] && !list.names[name] {
			list.patterns[name] = true
		} else {
			list.names[name], list.except[name] = true, false
		}
		w.do("agent %s %s %s", add, a.name, name)
	}
}

func (w *world) limitAccounts(ag *modelAgent, a *account) {
	id := pick(w, "", a.id)
	if ag.accounts = nil; id != "" {
		ag.accounts = map[string][]string{a.provider: {id}}
	}
	w.do("agent set %s --account=%s", ag.name, id)
}

func (w *world) setThresholds(a *modelAgent) {
	w.threshold, a.threshold = w.IntN(3), pick(w, -1, -1, 0, 1)
	w.do("setting set index-threshold %d", w.threshold)
	w.do("agent set %s --index-threshold %s", a.name, strings.Replace(strconv.Itoa(a.threshold), "-1", "default", 1))
}

func (w *world) switchStanding() {
	w.standing = !w.sometimes()
	w.do("setting set standing-approvals %t", w.standing)
}

// everyName returns the names that were ever given, whether or not they still mean anything.
func (w *world) everyName() []string {
	for _, t := range w.tools(func(*tool) bool { return true }) {
		w.names[t.name], w.names[t.apart] = true, true
	}
	delete(w.names, "")
	return slices.Sorted(maps.Keys(w.names))
}
