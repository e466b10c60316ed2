package console_test

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

func TestDoctorLeadsToWhatIsWrong(t *testing.T) {
	t.Parallel()
	s, server := serve(t), notes(t, mcptest.Options{})
	s.Connect("notes", server.URL)
	s.AddAgent("idle")
	s.Must("host", "remove", "127.0.0.1")
	s.Fails("host_not_allowed", "connector", "test", "notes")

	b := s.signedIn(home + "/settings")
	b.click("Doctor")
	b.see("notes is failing", "The agent idle has no tools", "No changes wait for a review")
	b.inspect("doctor")
	b.in(".note.bad").click("Open its page")
	b.see("Failing")
}
