package dispatch

import (
	"container/list"
	"sync"
)

// A cache makes each value once for all who ask at the same time, and keeps
// those used last, up to a total size. The zero value is ready to use.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*list.Element
	order   list.List // most recently used first
	size    int
}

type cached[K comparable, V any] struct {
	key   K
	once  sync.Once
	value V
	size  int // zero until it is counted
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
		c.entries[key] = element
	}
	c.order.MoveToFront(element)
	entry := element.Value.(*cached[K, V])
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
		for oldest := c.order.Back(); c.size > limit && oldest != element; oldest = c.order.Back() {
			evicted := c.order.Remove(oldest).(*cached[K, V])
			delete(c.entries, evicted.key)
			c.size -= evicted.size
		}
	})
	return entry.value
}
