package review

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func TestCommandsTakeWhatPeopleType(t *testing.T) {
	t.Parallel()
	g := start(t)
	a, b := g.agent("a", ""), g.agent("b", "")
	s := mcptest.NewServer(t, mcptest.Options{Tools: []string{reads("find")}})
	g.do("connector add --yes --provider acme --agent a,b "+s.URL+" --name", "Café Zürich")
	sees(t, a, "acme_find")
	sees(t, b, "acme_find")
	testenv.Equal(t, "entries under the connector's name", len(g.Audit("--action", "connector.add", "--connector", "Café Zürich")), 1)

	g.do("tool set cafe_zurich/find --mode Ask")
	expect(t, a, "acme_find", `{}`, pending)
	testenv.Contains(t, g.fails("invalid", "tool set cafe_zurich/find --mode runs"), "--mode", "ask", "toolwicket tool set --help")
	testenv.Contains(t, g.fails("invalid", "connector set cafe_zurich --access readonly"), "--access", "read-only")
	testenv.Contains(t, g.fails("invalid", "tool rule remove cafe_zurich/find"), "tool rule list cafe_zurich/find")
}

func TestANameMeansOneConnector(t *testing.T) {
	t.Parallel()
	g := start(t)
	s := g.connect("live", reads("find"))
	g.connect("trial", reads("find"))

	testenv.Contains(t, g.fails("conflict", "connector set trial --name Live"), "live")
	g.do("connector set trial --name", "Old Trial")
	g.do("connector set old_trial --name Staging")
	testenv.Equal(t, "by its new name", g.show("Staging").ID, "trial")
	testenv.Equal(t, "by its id", g.show("trial").Name, "Staging")
	g.fails("conflict", "connector add --yes --name staging", s.URL)
}

func TestAcceptAsksOnlyAboutChanges(t *testing.T) {
	t.Parallel()
	g := start(t)
	s := g.connect("acme", reads("find"))
	testenv.Contains(t, g.do("connector accept acme"), "no changes to review")
	testenv.Equal(t, "with --json", ask[connector.Detail](g, "connector accept acme").ID, "acme")

	s.SetTools(reads("find"), reads("list"))
	g.do("connector reprobe acme")
	g.fails("needs_confirmation", "connector accept acme")
}

func TestANewcomersMistakesNameTheNextStep(t *testing.T) {
	t.Parallel()
	g := start(t)
	s := g.connect("live", reads("find"))
	a := g.agent("a", "")
	for _, mistake := range []struct{ code, words, want string }{
		{"invalid", "connector add npx -y some-package", "connector add 'npx -y PACKAGE'"},
		{"invalid", "connector add " + s.URL + " --token abc", "Did you mean --token-file?"},
		{"invalid", "connector add " + s.URL + " --agents a", "Did you mean --agent?"},
		{"invalid", "too", "Did you mean tool?"},
		{"not_found", "connector add " + s.URL + " --agent b", "agent list"},
		{"not_found", "call acme_find --agent a", "toolwicket agent allow a acme_find"},
		{"not_found", "call acme_fnid --agent a", "toolwicket tool list --agent a"},
		{"invalid", "tool show find", "toolwicket tool list"},
	} {
		testenv.Contains(t, g.fails(mistake.code, mistake.words), mistake.want)
	}
	testenv.Contains(t, g.do("--version"), "version dev")
	testenv.Contains(t, g.do("--help"), "serve --demo", "Servers and agents:")
	testenv.Contains(t, g.do("agent allow a acme"), "'acme_*'")

	g.do("agent allow a acme_*")
	testenv.Contains(t, g.fails("not_found", "call live/find --agent a"), "Agents see it as acme_find.")
	g.do("tool set acme_find --mode ask")
	expect(t, a, "acme_find", `{}`, pending)
	g.connect("trial", reads("find"))
	testenv.Contains(t, g.fails("invalid", "tool set acme_find --mode off"), "2 accounts", "live/find")
}
