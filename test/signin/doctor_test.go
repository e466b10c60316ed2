package signin

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestDoctorNamesAMissingSignIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	wantProblem := func(message string) {
		t.Helper()
		report, _ := s.g.Run("doctor")
		testenv.Contains(t, report, "PROBLEM (sign_ins, in default): "+message+"\n  Run: toolwicket connector signin acme\n")
	}
	s.add()
	wantProblem("Nobody has signed in to acme yet.")
	s.signInAndAccept()

	s.issuer.EndGrants()
	s.wantCall("needs_sign_in")

	wantProblem("The sign-in to acme has ended.")
	testenv.Contains(t, s.g.Log(), "A server has ended a connector's sign-in")
}
