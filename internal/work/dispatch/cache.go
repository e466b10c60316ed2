package dispatch

import (
	"container/list"
	"sync"
	"time"
)

// A cache makes each value once for all who ask at the same time, and keeps
// those used last, up to a total size and age. The zero value is ready to use.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*list.Element
	order   list.List // most recently used first
	size    int
	// missed is when a value was last made. It stands in for the clock, which a hit need not read.
	missed time.Time
}

// maxUnused lets go of what was made for a configuration that has since changed.
const maxUnused = 2 * time.Minute

type cached[K comparable, V any] struct {
	key   K
	once  sync.Once
	value V
	size  int // zero until it is counted
	used  time.Time
}

// get returns the value for key. The newest value stays even if it alone is past the limit.
func (c *cache[K, V]) get(key K, limit int, build func() (value V, size int)) V {
	c.mu.Lock()
	element := c.entries[key]
	if element == nil {
		if c.entries == nil {
			c.entries = map[K]*list.Element{}
		}
		element = c.order.PushFront(&cached[K, V]{key: key})
		c.entries[key], c.missed = element, time.Now()
	}
	c.order.MoveToFront(element)
	entry := element.Value.(*cached[K, V])
	entry.used = c.missed
	c.mu.Unlock()

	entry.once.Do(func() {
		value, size := build()
		entry.value = value
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries[key] != element {
			return
		}
		entry.size, c.size = size, c.size+size
		c.order.MoveToFront(element) // Others may have passed it while it was built.
		for oldest := c.order.Back(); oldest != element; oldest = c.order.Back() {
			if c.size <= limit && c.missed.Sub(oldest.Value.(*cached[K, V]).used) < maxUnused {
				break
			}
			evicted := c.order.Remove(oldest).(*cached[K, V])
			delete(c.entries, evicted.key)
			c.size -= evicted.size
		}
	})
	return entry.value
}
