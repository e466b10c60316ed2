package hostlist

import (
	"net/netip"
	"slices"
	"strings"
)

// A List is an immutable set of entries. A nil List is empty.
type List struct {
	sorted []Entry
}

// New returns the list of the given entries.
func New(entries ...Entry) *List {
	sorted := slices.SortedFunc(slices.Values(entries), func(a, b Entry) int {
		return strings.Compare(a.String(), b.String())
	})
	return &List{sorted: slices.Compact(sorted)}
}

// Equal reports whether both lists have the same entries, in whatever order
// they were given.
func (l *List) Equal(other *List) bool { return slices.Equal(l.entries(), other.entries()) }

// AllowsName reports whether a name, as [Entry.Name] spells it, is listed for
// port. That allows whatever the name resolves to.
func (l *List) AllowsName(name string, port uint16) bool {
	return name != "" && slices.ContainsFunc(l.entries(), func(e Entry) bool {
		return e.name == name && e.coversPort(port)
	})
}

// AllowsAddr reports whether an address is listed for port, whichever name led
// to it. The entry "localhost" lists 127.0.0.1 and ::1.
func (l *List) AllowsAddr(addr netip.Addr, port uint16) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(l.entries(), func(e Entry) bool {
		return e.coversAddr(addr) && e.coversPort(port)
	})
}

func (l *List) entries() []Entry {
	if l == nil {
		return nil
	}
	return l.sorted
}
