package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func TestAProviderIsNeverJoinedOnAServersWord(t *testing.T) {
	t.Parallel()
	g := start(t)
	first, other := mcptest.NewServer(t, mcptest.Options{Name: "Notion MCP"}), mcptest.NewServer(t, mcptest.Options{Name: "Notion MCP"})
	add := func(url, name string, flags ...string) string {
		added := ask[connector.Added](g, "connector add --yes "+url, append(flags, "--name", name)...)
		return added.ID + " " + added.Provider
	}
	testenv.Equal(t, "the first", add(first.URL, "Acme CRM"), "acme_crm notion")
	testenv.Equal(t, "the same origin", add(first.URL+"/2", "second"), "second notion")
	testenv.Equal(t, "what the check offers", ask[connector.Review](g, "connector check", other.URL).CouldJoin, "notion")
	testenv.Equal(t, "another origin", add(other.URL, "other"), "other other")
	testenv.Equal(t, "another origin, named as the provider", add(other.URL, "notion"), "notion notion_2")
	testenv.Equal(t, "confirmed", add(other.URL, "third", "--provider", "notion"), "third notion")
	g.fails("invalid", "connector add --yes --name x --provider toolwicket", other.URL)
}

func TestKeptNamesGiveWay(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.do("setting set reserved-names Bash")
	s := mcptest.NewServer(t, mcptest.Options{Tools: []string{reads("search"), reads("bash"), reads(getResult)}})
	g.Connect("one", s.URL, "--keep-names")
	g.Connect("two", s.URL, "--keep-names")
	c := g.agent("a", "--allow *")
	sees(t, c, "one_bash one_toolwicket_get_result search two_bash two_search two_toolwicket_get_result")

	g.do("connector remove one --yes")
	g.Restart()
	sees(t, c, "two_bash two_search two_toolwicket_get_result")
	expect(t, c, "search", "{}", unknown)
}

func TestAccountsShareATool(t *testing.T) {
	t.Parallel()
	g := start(t)
	search := taking(reads("search"), `"properties":{"q":{}},"required":["q"]`)
	work, home := g.connect("work", search), g.connect("home", search)
	g.connect("spare", search)
	all, two, one := g.agent("all", "--allow *"), g.agent("two", "--allow * --account home --account work"), g.agent("one", "--allow * --account home")
	for c, want := range map[*mcptest.Client]string{all: "[work home spare] [q account]", two: "[work home] [q account]", one: "[] [q]"} {
		schema := listed(t, c)["acme_search"].InputSchema
		testenv.Equal(t, "enum and required", fmt.Sprint(schema.Properties["account"].Enum, schema.Required), want)
	}

	const rest = `"z": 12345678901234567890.10 , "q" :"\u00e9\/<", "in":{"account":"work"}`
	testenv.Equal(t, "sent", expect(t, two, "acme_search", `{ "account": "home", `+rest+` }`, ran).Text(), `{ `+rest+` }`)
	expect(t, one, "acme_search", `{}`, ran)
	testenv.Equal(t, "sent", expect(t, one, "acme_search", `{"account":"home"}`, ran).Text(), `{}`)
	testenv.Contains(t, expect(t, two, "acme_search", `{}`, refused).Text(), "work, home")
	testenv.Equal(t, "a forbidden account", expect(t, one, "acme_search", `{"account":"work"}`, refused).Text(), one.Call("acme_search", `{"account":"nobody"}`).Text())
	expect(t, one, "work_acme_search", `{}`, unknown)
	expect(t, one, "home_acme_search", `{"account":"work"}`, refused)

	g.do("connector remove home --yes")
	expect(t, two, "acme_search", `{"account":"home"}`, refused)
	expect(t, one, "acme_search", `{}`, unknown)
	testenv.Equal(t, "calls at work and at home", fmt.Sprint(len(work.Calls()), len(home.Calls())), "0 3")
}

func TestAToolKeepsItsOwnAccountArgument(t *testing.T) {
	t.Parallel()
	g := start(t)
	balance := taking(reads("balance"), `"properties":{"account":{"enum":["savings"]}}`)
	g.connect("work", balance)
	c := g.agent("a", "--allow *")
	testenv.Equal(t, "sent", c.Call("acme_balance", `{"account":"work"}`).Text(), `{"account":"work"}`)

	home := g.connect("home", balance)
	testenv.Equal(t, "properties", fmt.Sprint(listed(t, c)["acme_balance"].InputSchema.Properties), "map[account:{[savings]} toolwicket_account:{[work home]}]")
	testenv.Equal(t, "sent", c.Call("acme_balance", `{"account":"work","toolwicket_account":"home"}`).Text(), `{"account":"work"}`)
	testenv.Equal(t, "calls at home", len(home.Calls()), 1)
}

func TestASecondAccountTakesNothingFromTheFirst(t *testing.T) {
	t.Parallel()
	for _, removed := range []string{"work", "home"} {
		t.Run("removing "+removed, func(t *testing.T) {
			t.Parallel()
			g := start(t)
			tools := []string{reads("list"), writes("pay"), writes("purge")}
			g.connect("work", tools...)
			c := g.agent("a", "--allow acme_list --allow acme_pay --allow acme_purge --approve acme_list")
			g.agent("limited", "--allow * --approve * --account work")
			g.agent("without", "")
			g.do("tool set work/list --unattended")
			g.do("tool set work/pay --mode run")
			g.do("tool set work/purge --mode off")
			g.do("tool rule add work/pay --deny args.n>9")
			first, nightly := g.states("work"), g.unattended("a")

			added := ask[connector.Added](g, "connector add --yes --name home --provider acme", mcptest.NewServer(t, mcptest.Options{Tools: tools}).URL)
			testenv.Equal(t, "who gains", fmt.Sprint(added.Gains), "{[a] [a]}")
			testenv.Equal(t, "the first account", g.states("work"), first)
			testenv.Equal(t, "the second", g.states("home"), strings.Replace(first, "valid", "none", 1))
			expect(t, c, "acme_pay", `{"account":"home","n":10}`, refused)
			expect(t, nightly, "acme_list", `{}`, ran)
			expect(t, nightly, "acme_list", `{"account":"home"}`, refused)
			g.do("tool set home/list --mode ask")
			expect(t, c, "acme_list", `{"account":"work"}`, ran)

			g.do("connector remove --yes", removed)
			sees(t, c, "acme_list acme_pay")
			expect(t, c, "acme_list", `{}`, ran)
			expect(t, c, "acme_pay", `{"n":1}`, ran)
			expect(t, c, "acme_pay", `{"n":10}`, refused)
		})
	}
}

func TestAnAgentChosenForOneAccountGetsThatAlone(t *testing.T) {
	t.Parallel()
	g := start(t)
	work := g.connect("work", reads("list"))
	c := g.agent("a", "")
	g.Connect("home", mcptest.NewServer(t, mcptest.Options{Tools: []string{reads("list")}}).URL, "--provider", "acme", "--agent", "a")
	expect(t, c, "acme_list", `{}`, ran)
	expect(t, c, "acme_list", `{"account":"work"}`, refused)
	testenv.Equal(t, "calls at work", len(work.Calls()), 0)
}

func TestAccountsStandApartAndJoinAgain(t *testing.T) {
	t.Parallel()
	g := start(t)
	work, home := g.connect("work", reads("list"), reads("search")), g.connect("home", reads("list"), reads("search"))
	c := g.agent("a", "--allow acme_list --allow acme_search")
	newer := saying(reads("search"), "Newer.")
	home.SetTools(reads("list"), newer)
	g.do("connector reprobe home")
	sees(t, c, "acme_list acme_search")

	g.accept("home")
	sees(t, c, "acme_list home_acme_search work_acme_search")
	testenv.Equal(t, "home's words", listed(t, c)["home_acme_search"].Description, "Newer.")
	testenv.Equal(t, "what the entry matches", fmt.Sprint(ask[agent.Detail](g, "agent show a").AllowMatches[1].Tools), "[home_acme_search work_acme_search]")
	expect(t, c, "home_acme_search", `{}`, ran)
	expect(t, c, "acme_search", `{"account":"home"}`, ran)
	expect(t, c, "acme_search", `{}`, refused)

	work.SetTools(reads("list"), newer)
	g.accept("work")
	sees(t, c, "acme_list acme_search")
	expect(t, c, "work_acme_search", `{}`, ran)
	testenv.Equal(t, "calls at work and at home", fmt.Sprint(len(work.Calls()), len(home.Calls())), "1 2")
}
