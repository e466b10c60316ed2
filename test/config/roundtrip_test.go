package config_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/configfile"
)

// exact is what decoding and encoding again would change.
const exact = `{"x-unknown":{"z":1E+2,"a":[-0.0]},"name":"exact","description":"caf\u00e9 \/ é 😀 # no comment: \"q\"\n\ttab ",` +
	`"inputSchema":{"type":"object","properties":{"z":{"type":"integer","maximum":12345678901234567890123},"a":{"type":"number","default":1.10}}}}`

var oddTools = []string{
	exact,
	"{\"name\":\"hidden\",\"description\":\"a\u202eb\u2028c\u0085d\ufeffe\U000E0041\ue000f\ufffdg\x7f ❤️\",\"inputSchema\":{\"type\":\"object\"}}",
	`{"name":"twice","inputSchema":{"type":"object"},"title":"a","title":"b"}`,
	`{"name":"repaired"}`,
	mcptest.Tool("<<", true), mcptest.Tool("null", true), mcptest.Tool("1.10", false), mcptest.Tool("a: b #c", true), mcptest.Tool("поиск", true),
	mcptest.Tool(" two\nlines\u202e", true), mcptest.Tool(strings.Repeat("long ", 60), true), mcptest.Tool("", true), mcptest.Tool("~", true),
}

// rich returns an installation with something of everything.
func rich(t *testing.T, options []nodetest.Option) site {
	t.Helper()
	s := start(t, options...)
	notes := mcptest.NewServer(t, mcptest.Options{Modern: true, Tools: []string{read, write}, Intercept: withPrompt})
	odd, hook := server(t, oddTools...), server(t)
	s.Connect("Notes EU", notes.URL, "--provider", "notes", "--token-file", s.File("canary-token"), "--category", "observability")
	s.Connect("notes_us", strings.Replace(notes.URL, "//", "//me:canary@", 1)+"/Canary0123456789?key=canary&v=2", "--provider", "notes")
	s.Connect("gone", notes.URL)
	s.Connect("odd", odd.URL, "--keep-names")
	s.Connect("signed", odd.URL, "--sign-in", "--client-id", "ours", "--client-secret-file", s.File("canary-client"), "--scope", "read")
	s.Must("connector", "add", s.File(`{"url":"`+notes.URL+`","headers":{"X-Key":"canary-header"}}`), "--name", "a_header", "--provider", "keyed", "--yes")
	s.AddAgent("bot", "--allow", "notes_*", "--allow", "read", "--allow", "exact", "--allow", "gone_*", "--allow", "keyed_write")
	s.AddAgent("limited")
	for _, command := range [][]string{
		{"setting", "set", "standing-approvals", "off"},
		{"setting", "set", "reserved-names", "exact, Bash"},
		{"setting", "set", "local-servers", "on"},
		{"host", "allow", "localhost:8080", "--workspace", "default"},
		{"connector", "set", "odd", "--access", "read-only", "--setting", "call-timeout=5s"},
		{"tool", "set", "notes_eu/read", "--unattended"},
		{"tool", "set", "notes_us/write", "--mode", "off"},
		{"tool", "rule", "add", "notes_eu/write", "--deny", "args.amount > 100 &&\n\targs.to != 'a: b'", "--message", "Too much. "},
		{"followup", "bind", "notes_eu", "no-new-alerts", "--tool", "read", "--args", `{"from":"{{start}}","n":1.10}`, "--value", "result.ids", "--yes"},
		{"agent", "set", "bot", "--approve", "notes_w*", "--resources", "odd", "--prompts", "notes_eu", "--rate-limit", "60/m", "--index-threshold", "0", "--open-to", "*"},
		{"agent", "disallow", "bot", "notes_write"},
		{"agent", "set", "limited", "--allow", "*", "--account", "gone", "--account", "notes_us"},
		{"connector", "remove", "gone", "--yes"},
		{"notice", "add", "team", hook.URL + "/canary"},
		{"notice", "add", "chat", hook.URL + "/canary", "--slack"},
	} {
		s.Must(command...)
	}
	s.apply(edit(t, s.export(), "open_to:\n", "open_to:\n      - ada@example.com\n", "\nagents:", `
  files:
    disabled: true
    local:
      command: sh
      args: [server.sh, --api-key, canary-argument, "", "--dsn=postgres://u:canary@db/x", 1.10]
      env: {KEY: canary-variable, LEVEL: debug, EMPTY: ""}
      plain: [LEVEL]
      hosts: [api.example.test]
      folders: [{path: `+t.TempDir()+`, writable: true}]
agents:`))
	return s
}

func TestExportThenApplyOnAnEmptyInstallation(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database func() []nodetest.Option) {
		from, to := rich(t, database()), empty(t, database()...)
		file := from.export()
		hidesCanaries(t, file)
		testenv.Contains(t, file, "12345678901234567890123", `"default":1.10`, "é 😀", "LEVEL: debug", "{ending: read}", "{glob: gone_*, provider: gone}", "gone: []", "triage:", `a\u202eb`)
		from.wantNoChanges(file)

		plan := to.apply(file)
		testenv.Contains(t, strings.Join(plan.Warnings, "\n"), "notes_eu: The connector was applied from a file without its token", "without its command, variable KEY", "ada@example.com is no member")
		to.wantExport(file)
		to.wantNoChanges(file)
		to.Restart()
		to.wantExport(file)

		listed := func(s site) string {
			s.Must("connector", "set", "odd", "--access", "all")
			return s.Client(s.AddAgent("all", "--allow", "*"), mcptest.Modern).Request("tools/list", "{}").Body
		}
		got, want := listed(to), listed(from)
		if testenv.Contains(t, got, exact); got != want {
			t.Errorf("agents are served\n%s\nand were served\n%s", got, want)
		}
	})
}

// A walker runs ordinary commands at random, of which many are refused.
type walker struct {
	site
	*rand.Rand
	workspace string
	servers   []*mcptest.Server
}

func (w walker) pick(from ...string) string { return from[w.IntN(len(from))] }

func (w walker) step() {
	c, a, own := w.pick("a", "b", "a_b", "c"), w.pick("x", "y"), w.pick("read", "a_read", "b.read", "write")
	entry := w.pick("*", "read", "a_read", "a_*", "a_b_*", "a_r*", "b_write", "write", "*_read", "a_b_read")
	server := w.servers[w.IntN(len(w.servers))]
	var tools []string
	for _, name := range []string{"read", "a_read", "b.read", "write"} {
		if w.IntN(4) > 0 {
			tools = append(tools, mcptest.Tool(name, w.IntN(4) > 0))
		}
	}
	if w.IntN(4) == 0 {
		server.SetTools(tools...)
	}
	add := []string{"connector", "add", server.URL, "--name", c, "--provider", w.pick("a", "a", "b", "a_b"), "--category", "observability", "--keep-names=" + w.pick("true", "false"), "--agent", a, "--yes"}
	commands := [][]string{
		add, add, add,
		{"connector", "remove", c, "--yes"},
		{"connector", "reprobe", c}, {"connector", "reprobe", c},
		{"connector", "accept", c, "--yes"},
		{"connector", "confirm-marks", c, "--yes"},
		{"connector", "set", c, "--access", w.pick("all", "picked", "read-only")},
		{"tool", "set", c + "/" + own, "--mode", w.pick("run", "ask", "off")},
		{"tool", "set", c + "/" + own, "--unattended"},
		{"tool", "rule", "add", c + "/" + own, w.pick("--deny", "--ask", "--run"), "args.n > " + w.pick("1", "2.50")},
		{"followup", "bind", c, "no-new-alerts", "--tool", own, "--value", "result.ids", "--yes"},
		{"agent", "allow", a, entry}, {"agent", "allow", a, entry},
		{"agent", "disallow", a, entry},
		{"agent", "set", a, w.pick("--account", "--prompts", "--resources"), c},
		{"agent", "set", a, "--approve", entry},
		{"setting", "set", "reserved-names", w.pick("read", "a_read,write", "default")},
	}
	w.Run(append(commands[w.IntN(len(commands))], "--workspace", w.workspace)...)
}

// sameLines leaves order aside, since connectors stay in the order in which they came.
func sameLines(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.Lines(a)), slices.Sorted(strings.Lines(b)))
}

func TestAnyConfigurationSurvivesItsFile(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database func() []nodetest.Option) {
		from, to := start(t, database()...), empty(t, database()...)
		var all strings.Builder
		to.Must("workspace", "add", "reused")
		for seed := range uint64(4) {
			w := walker{from, rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("seed", seed), []*mcptest.Server{server(t, read, write), server(t, read)}}
			in := []string{"--workspace", w.workspace}
			from.Must("workspace", "add", w.workspace)
			from.AddAgent("x", in...)
			from.AddAgent("y", in...)
			for range 4 {
				for range 25 {
					w.step()
				}
				file := from.export(in...)
				all.WriteString(file)
				from.wantNoChanges(file, in...)
				to.Must("workspace", "add", w.workspace)
				to.apply(file, in...)
				to.wantExport(file, in...)
				to.Must("workspace", "remove", w.workspace, "--yes")

				// Over an earlier file it settles at once, unless it gives a connector another provider.
				file = edit(t, file, "workspace: "+w.workspace, "")
				if output, ok := to.Run("apply", to.File(file), "--yes", "--workspace", "reused"); !ok {
					testenv.Contains(t, output, "and keeps it")
					to.apply("version: 1\nconnectors: {}", "--workspace", "reused")
					to.apply(file, "--workspace", "reused")
				}
				to.wantNoChanges(file, "--workspace", "reused")
				if got := to.export("--workspace", "reused"); !sameLines(edit(t, got, "workspace: reused", ""), file) {
					t.Fatalf("got\n%s\nfrom\n%s", got, file)
				}
			}
		}
		testenv.Contains(t, all.String(), "apart_as:", "unattended_mark: lapsed", "unattended_mark: valid", "{ending:", "except:", "followups:", "rules:", "picked:")
	})
}

// applyMany applies connectors of 100 tools, two to a provider, and returns how many bytes that allocated.
func applyMany(t *testing.T, connectors int) float64 {
	t.Helper()
	var file strings.Builder
	file.WriteString("version: 1\nagents: {bot: {allow: ['*']}}\nconnectors:\n")
	url := server(t).URL
	for c := range connectors {
		fmt.Fprintf(&file, "  c%d:\n    url: %s\n    provider: p%d\n    disabled: true\n    tools:\n", c, url, c/2)
		for i := range 100 {
			fmt.Fprintf(&file, "      t%d: {definition: '%s'}\n", i, mcptest.Tool(fmt.Sprint("t", i), true))
		}
	}
	s := empty(t)
	defer s.Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	plan, err := s.Services.Configs.Apply(t.Context(), operator, configfile.Request{File: file.String()})
	runtime.ReadMemStats(&after)
	if err != nil || len(plan.Changes) != connectors+1 {
		t.Fatalf("got %v, want %d additions", err, connectors+1)
	}
	testenv.Contains(t, s.Must("tool", "list", fmt.Sprint("c", connectors-1)), fmt.Sprintf("p%d_t99", (connectors-1)/2))
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// Unlike time, the memory that is allocated does not depend on the machine. The test runs alone.
func TestWorkGrowsLinearly(t *testing.T) {
	few, many := applyMany(t, 10), applyMany(t, 80)
	if many > 1.25*8*few {
		t.Errorf("8 times the connectors allocate %.1f times as much", many/few)
	}
}
