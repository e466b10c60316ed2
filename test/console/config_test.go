package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestAFileIsPlannedAndApplied(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.Connect("notes", notes(t, mcptest.Options{}).URL)
	s.AddAgent("leaver")
	file := s.Must("export")
	b := s.signedIn(home + "/settings/config")
	b.until(`fetch(document.querySelector("a[download]").href).then((r) => r.text()).then((text) => (window.downloaded = text)) && window.downloaded === %s`, file)

	b.fill("Or paste it", "version: 1\nagents: 7")
	b.click("Show the plan")
	b.see("Line 2:")

	file = strings.NewReplacer("mode: run", "mode: ask", "leaver:\n    allow: []", "bot:\n    allow: [notes_search, notes_serach]").Replace(file)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	testenv.Check(t, err)
	b.do(chromedp.SetUploadFiles("[type=file]", []string{s.File(saved)}))
	b.see("1 to add, 1 to change, 1 to remove", "+mode: ask", "Ends its tokens", "notes_serach, which names no tool")
	b.inspect("config-plan")

	s.cli("agent", "add", "meanwhile")
	b.click("Apply this plan")
	b.see("nothing was applied")
	b.click("Show the plan")
	b.see("2 to remove")
	b.click("Apply this plan")
	b.see("Applied: 1 to add")
	b.click("Show the plan")
	b.see("No changes")
}
