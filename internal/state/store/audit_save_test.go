package store_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
)

func TestEntriesAreSavedWholeHoweverAlikeTheyAre(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		random := rand.New(rand.NewPCG(1, 2))
		begun, ended := make([]store.AuditEntry, 1000), make([]store.AuditEntry, 1000)
		for i := range ended {
			e := store.AuditEntry{
				Workspace: "w", At: 1<<50 + int64(i), Run: 7, Action: "call", Actor: "actor", Token: "token", Connector: "connector",
				Target: strconv.Itoa(random.IntN(3)), Decision: "decision", Reason: "reason",
			}
			if random.IntN(5) == 0 {
				e.Detail = strconv.Itoa(i)
			}
			begun[i] = e
			e.Outcome, e.Duration = "ok", random.Int64()
			ended[i] = e
		}
		for _, entries := range [][]store.AuditEntry{begun[:500], ended, begun} {
			if err := s.SaveAudit(t.Context(), entries); err != nil {
				t.Fatal(err)
			}
		}
		got, err := s.Audit(t.Context(), store.AuditQuery{Workspace: "w", Limit: 2000})
		if err != nil || !slices.Equal(got, ended) {
			t.Errorf("got %d entries, which differ from the %d saved; %v", len(got), len(ended), err)
		}
	})
}
