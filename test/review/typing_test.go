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
	equal(t, "entries under the connector's name", len(g.Audit("--action", "connector.add", "--connector", "Café Zürich")), 1)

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
	equal(t, "by its new name", g.show("Staging").ID, "trial")
	equal(t, "by its id", g.show("trial").Name, "Staging")
	g.fails("conflict", "connector add --yes --name staging", s.URL)
}

func TestAcceptAsksOnlyAboutChanges(t *testing.T) {
	t.Parallel()
	g := start(t)
	s := g.connect("acme", reads("find"))
	testenv.Contains(t, g.do("connector accept acme"), "no changes to review")
	equal(t, "with --json", ask[connector.Detail](g, "connector accept acme").ID, "acme")

	s.SetTools(reads("find"), reads("list"))
	g.do("connector reprobe acme")
	g.fails("needs_confirmation", "connector accept acme")
}
