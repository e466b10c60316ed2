package local

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestDoctorNamesASandboxThatIsGoneOrBroken(t *testing.T) {
	t.Parallel()
	s := newSite(t, bubblewrap)
	s.Connect("a", s.config())
	broken := s.folder("broken")
	s.write(broken, "bwrap", "#!/bin/sh\necho no user namespaces >&2\nexit 1\n")
	for path, want := range map[string]string{s.folder("empty"): "this machine has none", broken: `bubblewrap: "no user namespaces"`} {
		s.stop()
		s.env = []string{"PATH=" + path}
		s.start()
		report, _ := s.Run("doctor")
		testenv.Contains(t, report, "PROBLEM (sandbox): ", want)
	}
}
