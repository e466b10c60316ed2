// Package buffer lends out the memory that bodies in flight are read into.
//
// Reuse keeps a call's garbage independent of its size, and a [Budget] caps
// what all large bodies may hold at once.
package buffer

import (
	"errors"
	"io"
	"math/bits"
	"sync"
	"sync/atomic"
)

var (
	// ErrTooLarge means that one body is longer than its limit.
	ErrTooLarge = errors.New("body is too large")
	// ErrExhausted means that other bodies hold the whole budget.
	ErrExhausted = errors.New("no memory is left for bodies in flight")
)

const (
	minSize = 512
	// Buffers up to freeSize are not charged, so small calls go on working
	// while large ones exhaust a budget.
	freeSize = 64 << 10
)

// pools[i] holds slices with a capacity of 1<<i.
var pools [bits.UintSize]sync.Pool

// A Budget caps the bytes that buffers hold at once. A nil Budget is unlimited.
type Budget struct {
	parent *Budget
	limit  int64
	used   atomic.Int64
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Share returns a budget that may use a quarter of b, so that no one user of b
// can starve the others.
func (b *Budget) Share() *Budget {
	if b == nil {
		return nil
	}
	return &Budget{parent: b, limit: b.limit / 4}
}

func (b *Budget) take(n int64) bool {
	if b == nil {
		return true
	}
	if b.used.Add(n) <= b.limit && b.parent.take(n) {
		return true
	}
	b.used.Add(-n)
	return false
}

func (b *Budget) give(n int64) {
	for ; b != nil; b = b.parent {
		b.used.Add(-n)
	}
}

// A Buffer is borrowed memory. The zero value is empty and has no budget.
type Buffer struct {
	B      []byte
	Budget *Budget

	lent *[]byte
}

// Grow makes room for n more bytes.
func (b *Buffer) Grow(n int) error {
	need := len(b.B) + n
	if need <= cap(b.B) {
		return nil
	}
	class := bits.Len(uint(max(need, minSize) - 1))
	size := 1 << class
	if size > freeSize && !b.Budget.take(int64(size)) {
		return ErrExhausted
	}
	lent, ok := pools[class].Get().(*[]byte)
	if !ok {
		lent = new(make([]byte, 0, size))
	}
	grown := append(*lent, b.B...)
	b.Release()
	b.B, b.lent = grown, lent
	return nil
}

// Release returns the memory. Nothing may use a slice of it afterwards.
func (b *Buffer) Release() {
	if b.lent == nil {
		return
	}
	size := cap(*b.lent)
	if size > freeSize {
		b.Budget.give(int64(size))
	}
	pools[bits.Len(uint(size-1))].Put(b.lent)
	b.B, b.lent = nil, nil
}

// ReadAll appends all of r, which announced the given length (negative if it
// did not) and may hold up to limit bytes.
func (b *Buffer) ReadAll(r io.Reader, length, limit int64) error {
	if length > limit {
		return ErrTooLarge
	}
	if err := b.Grow(int(max(length, 0)) + 1); err != nil {
		return err
	}
	for {
		err := b.ReadOnce(r)
		switch {
		case int64(len(b.B)) > limit:
			return ErrTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// ReadOnce appends what one read of r returns, growing first if b is full.
func (b *Buffer) ReadOnce(r io.Reader) error {
	if err := b.Grow(1); err != nil {
		return err
	}
	n, err := r.Read(b.B[len(b.B):cap(b.B)])
	b.B = b.B[:len(b.B)+n]
	return err
}
