package console_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// buildInmate returns a local server that tries what it is told to.
func buildInmate(t *testing.T) string {
	t.Helper()
	inmate := filepath.Join(t.TempDir(), "inmate")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", inmate, "../local/testdata/inmate").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return inmate
}

func TestALocalServerFromThePasteToItsRefusedHosts(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	inmate, docs := buildInmate(t), t.TempDir()
	s := serve(t)
	agent := s.client(s.AddAgent("claude", "--allow", "*"))
	try := func(do, with string) string {
		return agent.Call("inmate_try", fmt.Sprintf(`{"do":%q,"with":%q}`, do, with)).Text()
	}

	b := s.signedIn(home + "/add")
	b.fill(pasteBox, fmt.Sprintf(`{"mcpServers": {"Notes": {"command": %q, "args": ["-needs", "packages.example.test", "-gate", %q, %q], "env": {"API_KEY": "${KEY}"}}}}`,
		inmate, docs+"/open", docs))
	b.click("Continue")
	b.see("throwaway sandbox", "-needs packages.example.test")
	if folder, how := b.value("Folder"), b.value("How it is shared"); folder != docs || how != "" {
		t.Errorf("the folder %q is proposed as %q", folder, how)
	}
	b.fill("KEY", "canary-key-5e1f09c2")
	b.choose("How it is shared", "Read-only")
	b.click("Check")
	b.see("It was refused the host packages.example.test")
	b.inspect("local-add")

	// The start goes on only once the page has shown how far it is.
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`(document.querySelector("[data-add-host]").click(), true)`))
	testenv.Check(t, err)
	testenv.Eventually(t, "the start's progress", func() bool {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("[data-starts]").innerText`))
		return strings.Contains(text, "unpacking with [masked]")
	})
	testenv.Check(t, os.WriteFile(docs+"/open", []byte("shared"), 0o600))
	b.see("Notes has 1 tool")
	b.click("Add Notes")
	b.see("Notes is added", "Stopped until its next use", docs+" read-only")

	try("look up", "api.example.test")
	b.open(home + "/connectors/notes")
	b.see("Refused hosts", "api.example.test", "Running")
	b.click("Command and variables 1 variable")
	b.inspect("local-connector")
	b.in(".entries").click("Allow")
	b.seeNo("Refused hosts")
	if got := try("look up", "api.example.test"); !strings.HasPrefix(got, "[127.") {
		t.Errorf("an allowed host gave %q", got)
	}

	b.click("Command and variables 1 variable")
	b.fill("A further variable", "REGION")
	b.fill("Its value", "eu")
	b.click("Check and save")
	b.see("2 variables")
	if got := try("echo", "$REGION $API_KEY"); got != "eu [masked]" {
		t.Errorf("its variables are %q", got)
	}

	try("write", "$HOME/broken")
	for range 3 {
		try("crash", "")
	}
	b.open(home + "/connectors/notes")
	b.see("Resting in bubblewrap", "cannot log in with [masked]")
	b.inspect("local-resting")
}

func TestAnAdminAllowsAHostByGivingTheSecretsAgain(t *testing.T) {
	t.Parallel()
	s := serve(t)
	// While a variable is missing, nothing is started.
	s.Must("apply", "--yes", s.File("version: 1\nsettings: {local-servers: on}\nconnectors: {own: {local: {command: sh, env: {KEY: canary, LATER: {stored: true}}}}}"))
	b := s.visitor()
	b.open(regexp.MustCompile(`http\S+/join/\S+`).FindString(s.cli("member", "invite", "admin@example.com", "--role", "admin")))
	b.fill("Name", "Admin")
	b.fill("Password", password)
	b.click("Create the account")
	b.click("own")
	b.click("Command and variables 2 variables")
	b.fill("Further hosts (optional)", "api.example.test")
	b.click("Check and save")
	b.see("give away its stored variable KEY")
	b.fill("KEY", "another")
	b.click("Check and save")
	b.see("Hosts 1 host", "api.example.test")
}
