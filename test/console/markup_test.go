package console_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// awkward holds markup, a change of direction, a zero-width space and a tag character.
const (
	awkward      = "<b data-planted>bold</b>\u202e\u200b\U000e0041"
	awkwardShown = "<b data-planted>bold</b><U+202E><U+200B><U+E0041>"
)

var invisible = regexp.MustCompile("(?s).{0,60}[\u202e\u200b\U000e0041]")

func awkwardTool(name, description string) string {
	return fmt.Sprintf(`{"name":"%s","title":"%[3]s","description":"%[2]s %[3]s","inputSchema":{"type":"object",
		"properties":{"key %[3]s":{"type":"string","description":"%[3]s"},"kind":{"enum":["%[3]s"]}},"required":["key %[3]s"]}}`, name, description, awkward)
}

// showsAsText opens every fold, and checks that the awkward words show and have no effect.
func (b *browser) showsAsText(where string) {
	b.t.Helper()
	b.unfold()
	b.until("document.body.textContent.includes(%s)", awkwardShown)
	b.hasNoEffect(where)
}

func (b *browser) hasNoEffect(where string) {
	b.t.Helper()
	if ask[bool](b, `!!document.querySelector("[data-planted]")`) {
		b.t.Errorf("%s: the markup became an element", where)
	}
	text := ask[string](b, `[document.title, document.body.textContent, ...[...document.querySelectorAll("*")].flatMap((e) => [e.ariaLabel, e.title, e.placeholder])].join(" ")`)
	if found := invisible.FindAllString(text, -1); found != nil {
		b.t.Errorf("%s: invisible characters in %+q", where, found)
	}
}

func TestAServersWordsShowAsText(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	s, server := serve(t), mcptest.NewServer(t, mcptest.Options{
		Name:  strings.TrimSuffix(awkward, "\U000e0041"), // The server quotes it as Go does, which is not JSON for that one.
		Tools: []string{awkwardTool("plain", "Old"), awkwardTool("odd"+awkward, "Old")},
		Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
			if !broken.Load() || r.Method != "tools/list" {
				return false
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"%s"}}`, r.ID, awkward)
			return true
		},
	})
	agent := s.client(s.AddAgent("claude"))
	s.Must("setting", "set", "approval-hold", "0s")
	s.Must("setting", "set", "audit-arguments", "on")
	b := s.signedIn("/")
	b.paste(server.URL)
	b.fill("Name", "Odd")
	b.fill("Provider", "odd")
	b.click("Check")
	b.click("Try it")
	b.click("Show the request")
	b.showsAsText("the review")
	b.click("Add Odd")
	b.click("plain")
	b.click("Try it")
	b.click("Show the request")
	b.showsAsText("the connector")

	link, id := leaveWaiting(t, agent, "odd_plain", fmt.Sprintf(`{"key %[1]s":"%[1]s","deep":[{"%[1]s":"%[1]s"}]}`, awkward))
	agent.Call(awkward, "{}")
	for _, page := range []string{home + "/approvals", link, home + "/activity"} {
		b.open(page)
		b.showsAsText(page)
	}
	s.cli("approval", "deny", id, "--reason", awkward)
	b.open(link)
	b.showsAsText("the denied call")

	server.SetTools(awkwardTool("plain", "New"), awkwardTool("new"+awkward, "New"))
	b.open(home + "/connectors/odd")
	b.click("Re-probe")
	b.see("The server has changed its tools")
	b.showsAsText("the changes")
	b.inspect("markup")

	broken.Store(true)
	b.click("Test")
	b.in("#result").see("<b data-planted>bold</b>")
	b.in("#health").see("Failing")
	b.showsAsText("the failure")
}

func TestAFollowupsWordsShowAsText(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	s, server := serve(t), mcptest.NewServer(t, mcptest.Options{
		Tools: []string{strings.Replace(awkwardTool("alerts"+awkward, "Lists"), `"inputSchema"`, `"annotations":{"readOnlyHint":true},"inputSchema"`, 1)},
		Call: func(*mcptest.Request) string {
			if broken.Load() {
				return fmt.Sprintf(`{"content":[{"type":"text","text":"%s"}],"isError":true}`, awkward)
			}
			return fmt.Sprintf(`{"content":[],"structuredContent":{"list %[1]s":[{"id":"%[1]s"}],"ids":["%[1]s"]}}`, awkward)
		},
	})
	s.Connect("odd", server.URL, "--category", "observability")
	b := s.signedIn(home + "/connectors/odd")
	b.click("No new alerts")
	b.showsAsText("the binding's form")
	b.fill("Arguments", fmt.Sprintf(`{"key %[1]s":"%[1]s"}`, awkward))
	b.fill("Value", "result.ids")
	b.click("Preview")
	b.see("The value is", "Found in the result")
	b.showsAsText("the preview")
	b.click("Bind")
	b.see("Unbind")
	b.showsAsText("the binding")

	b.fill("Task (optional)", awkward)
	b.fill("Window", "1s")
	b.fill("Every (optional)", "400ms")
	b.click("Start")
	b.see("Waits for the change")
	broken.Store(true)
	b.click("It has shipped")
	b.see("Inconclusive")
	b.showsAsText("the run")
	b.open(home + "/followups")
	b.showsAsText("the runs")
}

func TestALocalServersWordsShowAsText(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	s, folder := serve(t), filepath.Join(t.TempDir(), "<i data-planted>\u202e")
	testenv.Check(t, os.Mkdir(folder, 0o700))
	config := func(args ...string) string {
		text, err := json.Marshal(map[string]any{"command": args[0], "args": args[1:], "env": map[string]string{"API_KEY": awkward}})
		testenv.Check(t, err)
		return string(text)
	}
	agent := s.client(s.AddAgent("claude", "--allow", "*"))
	b := s.signedIn("/")
	b.paste(config("sh", "-c", `printenv API_KEY >&2; exit 1`, "<i data-planted>", folder))
	b.click("API_KEY") // It is no secret, so it is not masked.
	b.click("Check")
	b.in("[role=alert]").see(`It printed: "<b data-planted>bold</b>\u202e`)
	b.hasNoEffect("the failed check")

	s.cli("connector", "add", config(buildInmate(t), "-gate", folder), "--yes", "--name", "odd", "--share", folder, "--plain", "API_KEY")
	agent.Call("inmate_try", `{"do":"echo"}`)
	testenv.Eventually(t, "its output", func() bool { return strings.Contains(s.cli("connector", "show", "odd"), "unpacking with <b") })
	b.open(home + "/connectors/odd")
	b.showsAsText("the connector")
	b.in(".folds").see("unpacking with " + awkwardShown)
}

func TestThePolicyAllowsOnlyOurOwnScriptsAndNoFrames(t *testing.T) {
	t.Parallel()
	s := serveBare(t)
	for _, path := range []string{"/login", "/static/console.js", "/no-such-page", home + "/connectors"} {
		res, err := http.Get(s.URL + path)
		testenv.Check(t, err)
		res.Body.Close()
		policy := res.Header.Get("Content-Security-Policy")
		for _, want := range []string{"default-src 'none';", "script-src 'self';", "style-src 'self';", "base-uri 'none';", "frame-ancestors 'none'"} {
			if !strings.Contains(policy, want) {
				t.Errorf("%s: the policy %q lacks %s", path, policy, want)
			}
		}
	}
}

func TestACSVExportHoldsNoFormula(t *testing.T) {
	t.Parallel()
	s := serveBare(t)
	agent := mcptest.NewClient(t, s.URL+"/mcp", s.AddAgent("claude"), mcptest.Legacy) // Its names need not fit in a header.
	names := []string{"=1+1", "+1+1", "-1+1", "@SUM(1+1)", " =1+1", "\t=1+1", "\r=1+1", "a;=1+1", "a\n=1+1", `a;"=1+1`, "＝1+1"}
	for _, name := range names {
		agent.Call(name, "{}")
	}
	b := s.signedIn(home + "/activity?action=call")
	export, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script(`fetch(find("main", "CSV").href).then((answer) => answer.text())`), chromedp.EvalAwaitPromise))
	testenv.Check(t, err)
	rows, err := csv.NewReader(strings.NewReader(export)).ReadAll()
	if err != nil || len(rows) != 1+len(names) || strings.Count(export, "1+1") != len(names) {
		t.Fatalf("the export is %s: %v", export, err)
	}
	formula := regexp.MustCompile(`(^|[;\t\r\n])[\s"]*[=+\-@＝]`)
	for _, row := range rows {
		for _, cell := range row {
			if formula.MatchString(cell) {
				t.Errorf("a spreadsheet would compute %q", cell)
			}
		}
	}
}
