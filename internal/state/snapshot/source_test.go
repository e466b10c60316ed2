package snapshot

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestStrangersCannotLoadTheDatabase(t *testing.T) {
	t.Parallel()
	db := testenv.Must(store.OpenPostgres(t.Context(), storetest.PostgresURL(t)))(t)
	source := testenv.Must(NewSource(t.Context(), db, testenv.Must(vault.Open(vault.NewKey()))(t)))(t)
	hungUp, hangUp := context.WithCancel(t.Context())
	hangUp()
	crowd := func(want error) {
		began, before := time.Now(), source.begun.Load()
		var strangers sync.WaitGroup
		for i := range 50 {
			strangers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				for range 3 {
					if err := source.CatchUpForStranger(hungUp); err != want { //nolint:errorlint // It is that very value.
						t.Errorf("got %v, want %v", err, want)
					}
				}
			})
		}
		strangers.Wait()
		if checks, took := source.begun.Load()-before, time.Since(began); checks < 3 || checks > int64(took/strangersEvery) {
			t.Errorf("150 strangers caused %d checks in %s", checks, took)
		}
	}

	crowd(nil)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	crowd(errStale)
}
