package buffer

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func TestReadAll(t *testing.T) {
	broken := errors.New("broken")
	text := strings.Repeat("0123456789", 1000)
	for name, tt := range map[string]struct {
		r             io.Reader
		length, limit int64
		want          error
	}{
		"announced":             {strings.NewReader(text), 10_000, 10_000, nil},
		"unannounced":           {strings.NewReader(text), -1, 10_000, nil},
		"a byte at a time":      {iotest.OneByteReader(strings.NewReader(text)), -1, 10_000, nil},
		"the end with the data": {iotest.DataErrReader(strings.NewReader(text)), -1, 10_000, nil},
		"more than announced":   {strings.NewReader(text), 10, 10_000, nil},
		"one byte too many":     {iotest.DataErrReader(strings.NewReader(text)), -1, 9_999, ErrTooLarge},
		"refused unread":        {iotest.ErrReader(broken), 10_001, 10_000, ErrTooLarge},
		"endless":               {rand.NewChaCha8([32]byte{}), -1, 10_000, ErrTooLarge},
		"broken off":            {io.MultiReader(strings.NewReader("a"), iotest.ErrReader(broken)), -1, 10_000, broken},
	} {
		t.Run(name, func(t *testing.T) {
			var b Buffer
			defer b.Release()
			if err := b.ReadAll(tt.r, tt.length, tt.limit); !errors.Is(err, tt.want) || err == nil && string(b.B) != text {
				t.Errorf("got %d bytes and %v, want %v", len(b.B), err, tt.want)
			}
		})
	}
}

func TestASharePassesNeitherItsLimitNorItsParents(t *testing.T) {
	const quarter = 1 << 20
	total := NewBudget(4 * quarter)
	grow := func(budget *Budget, n int, want error) *Buffer {
		t.Helper()
		b := &Buffer{Budget: budget}
		if err := b.Grow(n); !errors.Is(err, want) {
			t.Fatalf("Grow(%d): got %v, want %v", n, err, want)
		}
		return b
	}
	share := total.Share()
	first := grow(share, quarter, nil)
	grow(share, freeSize+1, ErrExhausted)
	for range 3 {
		grow(total.Share(), quarter, nil)
	}
	late := total.Share()
	grow(late, freeSize+1, ErrExhausted)
	grow(late, freeSize, nil)
	first.Release()
	first.Release()
	grow(late, quarter, nil)
	grow(share, freeSize+1, ErrExhausted)
	grow((*Budget)(nil).Share(), 8*quarter, nil)
}

func TestBuffersKeepTheirBytesAndReturnAllTheyTook(t *testing.T) {
	total := NewBudget(4 << 20)
	share := total.Share()
	var wg sync.WaitGroup
	for seed := range byte(8) {
		wg.Go(func() {
			random, b, want := rand.New(rand.NewPCG(uint64(seed), 0)), Buffer{Budget: share}, 0
			defer b.Release()
			for range 200 {
				n := random.IntN(1 << random.IntN(19))
				if b.Grow(n) == nil {
					b.B, want = append(b.B, bytes.Repeat([]byte{seed}, n)...), want+n
				}
				if len(b.B) != want || bytes.Count(b.B, []byte{seed}) != want {
					t.Errorf("buffer %d does not hold its %d bytes", seed, want)
					return
				}
				if random.IntN(8) == 0 {
					b.Release()
					want = 0
				}
			}
		})
	}
	wg.Wait()
	if total.used.Load() != 0 || share.used.Load() != 0 {
		t.Errorf("still charged: %d in all, %d to the share", total.used.Load(), share.used.Load())
	}
}
