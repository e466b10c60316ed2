package endpoint

import (
	"encoding/binary"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

var testKey = []byte("a key for tests")

func TestASessionIDHoldsForItsTokenAndKey(t *testing.T) {
	issuer, otherNode, stranger := newSessions(testKey), newSessions(testKey), newSessions([]byte("another key"))
	seen := map[nonce]bool{}
	for _, rev := range mcp.Revisions {
		id := issuer.issue("token", rev, mcp.CanSample)
		sess, ok := otherNode.verify("token", id)
		if !ok || sess.revision != rev || sess.can != mcp.CanSample || seen[sess.nonce] {
			t.Errorf("%s: got %v, %t", rev, sess, ok)
		}
		seen[sess.nonce] = true
		if announced, ok := parseNonce(sess.nonce.String()); !ok || announced != sess.nonce {
			t.Errorf("the nonce %s came back as %s", sess.nonce, announced)
		}
		if _, ok := stranger.verify("token", id); ok {
			t.Error("it holds under another key")
		}
		for _, token := range []string{"", "toke", "token2"} {
			if _, ok := issuer.verify(token, id); ok {
				t.Errorf("it holds for %q", token)
			}
		}
	}
}

func TestNoChangedByteLeavesASessionIDValid(t *testing.T) {
	s := newSessions(testKey)
	id := s.issue("token", mcp.LatestSession, 0)
	for i := range len(id) {
		for c := range 256 {
			changed := []byte(id)
			changed[i] = byte(c)
			if _, ok := s.verify("token", string(changed)); ok != (string(changed) == id) {
				t.Fatalf("%q, from %q: valid is %t", changed, id, ok)
			}
		}
	}
}

func TestEndedSessionsAreRememberedInBoundedMemory(t *testing.T) {
	s := newSessions(testKey)
	ended, going := s.issue("token", mcp.LatestSession, 0), s.issue("token", mcp.LatestSession, 0)
	sess, _ := s.verify("token", ended)
	s.end(sess.nonce)
	var other nonce
	for i := range uint64(3 * maxEnded) {
		if i == maxEnded {
			if _, ok := s.verify("token", ended); ok {
				t.Error("an ended session was forgotten early")
			}
		}
		binary.BigEndian.PutUint64(other[:], i)
		s.end(other)
	}
	if _, ok := s.verify("token", going); !ok {
		t.Error("a session ended with the others")
	}
	if held := len(s.ended) + len(s.older); held > 2*maxEnded {
		t.Errorf("%d ended sessions are held", held)
	}
}

func FuzzSessionID(f *testing.F) {
	s := newSessions(testKey)
	id := s.issue("owner", mcp.LatestSession, 0)
	for _, seed := range []string{id, "", id + "=", id[:20] + "\r\n\r\n" + id[24:]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if _, ok := s.verify("other", id); ok {
			t.Errorf("%q holds for a token that was given none", id)
		}
	})
}
