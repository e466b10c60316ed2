package dispatch

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheKeepsWhatWasUsedLast(t *testing.T) {
	t.Parallel()
	sizes := map[rune]int{'a': 4, 'b': 4, 'c': 4, 'X': 11}
	for asked, want := range map[string]string{"abab": "ab", "abca": "abca", "abacab": "abcb", "aXX": "aX", "aXaX": "aXaX"} {
		var c cache[rune, rune]
		built := ""
		for _, key := range asked {
			got := c.get(key, 10, func() (rune, int) {
				built += string(key)
				return key, sizes[key]
			})
			if got != key {
				t.Errorf("%s: got %c for %c", asked, got, key)
			}
		}
		if built != want {
			t.Errorf("%s: built %s, want %s", asked, built, want)
		}
	}
}

func TestCacheBuildsOnceForAllWhoAsk(t *testing.T) {
	t.Parallel()
	var (
		c      cache[string, int32]
		builds atomic.Int32
		askers sync.WaitGroup
	)
	for range 50 {
		askers.Go(func() {
			if got := c.get("key", 10, func() (int32, int) { return builds.Add(1), 1 }); got != 1 {
				t.Errorf("got the value of build %d", got)
			}
		})
	}
	askers.Wait()
}

func TestCacheKeepsItsLimitAroundASlowBuild(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ meanwhile, want int }{{6, 7}, {11, 11}} {
		var c cache[string, bool]
		got := c.get("slow", 10, func() (bool, int) {
			c.get("quick", 10, func() (bool, int) { return true, tt.meanwhile })
			return true, 7
		})
		if !got || c.size != tt.want || len(c.entries) != 1 || c.order.Len() != 1 {
			t.Errorf("with %d built meanwhile: got %t, and %d entries of size %d, want one of %d", tt.meanwhile, got, len(c.entries), c.size, tt.want)
		}
	}
}

func TestTheCacheLetsGoOfWhatIsNoLongerUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache[int, int]
		built := 0
		build := func() (int, int) { built++; return 0, 1 }
		const generations = 100
		for generation := range generations {
			c.get(-1, 1000, build)
			c.get(generation, 1000, build)
			time.Sleep(maxUnused / 4)
		}
		if len(c.entries) != 5 || built != generations+1 {
			t.Errorf("it holds %d values of %d built, want the one in use and the last four", len(c.entries), built)
		}
	})
}
