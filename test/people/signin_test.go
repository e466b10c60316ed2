package people_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func TestAnUnknownEmailAnswersAsAWrongPassword(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		want := w.expect(fault.Unauthenticated, "", "POST /login", object{"email": w.operator.email, "password": "not the password"})
		for _, email := range []string{"nobody@example.com", "", "a\x00b", w.operator.actor.Person} {
			if got := w.send("", "POST /login", object{"email": email, "password": password}); got != want {
				t.Errorf("%q: got %s, want %s", email, got.body, want.body)
			}
		}
		if log := strings.Join(w.log(""), "\n"); strings.Contains(log, "nobody") || strings.Count(log, "person.wrong_password") != 5 {
			t.Errorf("want five wrong passwords and no unknown email in the log:\n%s", log)
		}
	})
}

func TestAPasswordIsTheSameFromEveryKeyboard(t *testing.T) {
	beforeSetup(t, func(_ *testing.T, w *world) {
		w.must("", "POST /links/redeem", object{"token": w.setupLink(), "email": "a@example.com", "password": "caf\u00e9 １２３４５"})
		w.must("", "POST /login", object{"email": " A@example.com", "password": "cafe\u0301 12345"})
		w.expect(fault.Unauthenticated, "", "POST /login", object{"email": "a@example.com", "password": "cafe 12345"})
	})
}

func TestGuessingIsThrottledAndThePersonStillSignsIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setUp()
	w.signIn(w.operator)
	try := func(password, address string) error {
		_, err := w.people.SignIn(t.Context(), w.operator.email, password, address)
		return err
	}
	// exhaust guesses until it is throttled, which may take longer as tries come back.
	exhaust := func(address func(int) string) {
		for i := 0; !fault.Is(try("a wrong guess", address(i)), fault.RateLimited); i++ {
			if i > 100 {
				t.Fatal("guessing is not throttled")
			}
		}
	}
	exhaust(func(i int) string { return fmt.Sprintf("[2001:db8::%x]:%d", i+1, i+1) }) // One host.
	w.refused(try(password, "[2001:db8::ffff]:1"), fault.RateLimited, "the right password from the guessing host")
	w.ok(try(password, "198.51.100.200:1"))
	exhaust(func(i int) string { return fmt.Sprintf("203.0.113.%d:1", i) })
	w.ok(try(password, someAddress))
}

func TestSessionsAndTokensKeepToTheirDoors(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		session, err := w.people.SignIn(t.Context(), w.operator.email, password, someAddress)
		w.ok(err)
		if days := time.Until(session.ExpiresAt).Round(24*time.Hour) / (24 * time.Hour); days != 30 {
			t.Errorf("a session lasts %d days", days)
		}
		personal := w.must(w.operator.token, "POST /me/tokens", object{}).text("token")
		agent := w.must(w.operator.token, "POST "+home+"/agents", object{"name": "bot"}).text("token")
		for _, token := range []string{"", w.operator.token, personal, agent, w.folderCredential()} {
			_, err := w.people.Session(t.Context(), token)
			w.refused(err, fault.Unauthenticated, "a token as a session")
		}
		for _, token := range []string{session.Token, personal} {
			client := w.Client(agent, mcptest.Modern)
			if got := client.Post(client.Message("tools/list", "{}"), "Authorization", "Bearer "+token); got.Status != http.StatusUnauthorized {
				t.Errorf("a person's token at /mcp: status %d", got.Status)
			}
		}
		other := w.signIn(w.operator)
		for range 2 {
			w.ok(w.people.SignOut(t.Context(), session.Token))
		}
		_, err = w.people.Session(t.Context(), session.Token)
		w.refused(err, fault.Unauthenticated, "a session after signing out")
		_, err = w.people.Session(t.Context(), other)
		w.ok(err)
	})
}

func TestTheStoreHoldsNoPasswordTokenOrLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setUp()
	secrets := []string{password, w.operator.token, w.signIn(w.operator), w.invite(w.operator, "default", "member", ""), w.resetLink(w.operator.token, w.operator)}
	w.Stop()
	files, err := filepath.Glob(w.Dir.Path(datadir.Database) + "*")
	w.ok(err)
	stored := w.Log()
	for _, file := range files {
		content, err := os.ReadFile(file)
		w.ok(err)
		stored += string(content)
	}
	if !strings.Contains(stored, "argon2id") {
		t.Fatal("the account is not in what was read")
	}
	for _, s := range secrets {
		if strings.Contains(stored, s) {
			t.Errorf("%s is stored or logged", s)
		}
	}
}

func TestChangePassword(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		p := w.add("default", "member")
		session, token, link := w.signIn(p), w.must(p.token, "POST /me/tokens", object{}).text("token"), w.resetLink(w.operator.token, p)
		_, err := w.people.ChangePassword(t.Context(), p.actor, "not the password", "another password")
		w.refused(err, fault.Invalid, "a wrong current password")
		_, err = w.people.ChangePassword(t.Context(), p.actor, password, "short")
		w.refused(err, fault.Invalid, "a short new password")

		next, err := w.people.ChangePassword(t.Context(), p.actor, password, "another password")
		w.ok(err)
		_, err = w.people.Session(t.Context(), next.Token)
		w.ok(err)
		_, err = w.people.Session(t.Context(), session)
		w.refused(err, fault.Unauthenticated, "the old session")
		w.expect(fault.Unauthenticated, p.token, "GET /me", nil)
		w.expectLink(fault.NotFound, link)
		w.must(token, "GET /me", nil)
		w.must("", "POST /login", object{"email": p.email, "password": "another password"})
	})
}

func TestPersonalTokens(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		p := w.add("default", "member")
		for _, bad := range []object{{"expires_in": "soon"}, {"expires_in": "0s"}, {"expires_in": "-1h"}, {"label": "a\x00"}, {"label": strings.Repeat("x", 101)}} {
			w.expect(fault.Invalid, p.token, "POST /me/tokens", bad)
		}
		brief := w.must(p.token, "POST /me/tokens", object{"expires_in": "50ms"}).text("token")
		testenv.Eventually(t, "the token to expire", func() bool { return w.send(brief, "GET /me", nil).code == fault.Unauthenticated })

		var minted identity.Minted
		w.must(p.token, "POST /me/tokens", object{"label": "ci"}).into(&minted)
		tokens, err := w.people.Tokens(t.Context(), p.actor)
		if len(tokens) != 2 || !tokens[0].Login || tokens[1].ID != minted.ID || tokens[1].Label != "ci" || !tokens[1].ExpiresAt.IsZero() {
			t.Errorf("the tokens are %+v, %v", tokens, err)
		}
		w.expect(fault.NotFound, w.operator.token, "DELETE /me/tokens/"+minted.ID, nil)
		w.expect(fault.Forbidden, minted.Token, "GET "+home+"/agents", nil)
		w.setRole("default", p, "admin")
		w.must(minted.Token, "GET "+home+"/agents", nil)
		w.must(p.token, "DELETE /me/tokens/"+minted.ID, nil)
		w.expect(fault.Unauthenticated, minted.Token, "GET /me", nil)
	})
}

func TestAStreamEndsWithItsRight(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		team := w.addWorkspace()
		loggedOut, removed, demoted := w.add("default", "admin"), w.add("default", "admin"), w.setOperator(w.add(team, "member"), true)
		ended := make(chan string, 4)
		for _, p := range []*person{loggedOut, removed, demoted, w.operator} {
			resp := w.open(t.Context(), p.token, "GET "+home+"/approvals/watch", nil) //nolint:bodyclose // The reader closes it.
			if resp.StatusCode != http.StatusOK {
				t.Fatalf("%s cannot watch: %s", p.email, resp.Status)
			}
			go func() {
				defer resp.Body.Close()
				_, _ = io.Copy(io.Discard, resp.Body)
				ended <- p.email
			}()
		}
		w.must(loggedOut.token, "POST /logout", nil)
		w.must(w.operator.token, "DELETE "+home+"/members/"+removed.email, nil)
		w.setOperator(demoted, false)
		testenv.Eventually(t, "three streams to end", func() bool { return len(ended) >= 3 })
		for len(ended) > 0 {
			if <-ended == w.operator.email {
				t.Error("a stream ended whose token stands")
			}
		}
	})
}
