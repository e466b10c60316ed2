package hostlist

import (
	"net/netip"
	"strings"
	"testing"
)

func listOf(t *testing.T, texts string) *List {
	t.Helper()
	var entries []Entry
	for text := range strings.FieldsSeq(texts) {
		entry, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return New(entries...)
}

func TestAllows(t *testing.T) {
	tests := []struct {
		list, host string
		port       uint16
		want       bool
	}{
		{"wiki.corp", "wiki.corp", 1, true},
		{"wiki.corp:443", "wiki.corp", 443, true},
		{"wiki.corp:443", "wiki.corp", 80, false},
		{"corp", "wiki.corp", 443, false},
		{"10.0.0.0/8", "", 443, false},
		{"10.0.0.0/8", "10.9.9.9", 443, true},
		{"10.0.0.0/8", "::ffff:10.9.9.9", 443, true},
		{"10.0.0.0/8", "11.0.0.0", 443, false},
		{"10.0.0.0/8:80", "10.0.0.1", 443, false},
		{"::/0", "10.0.0.1", 443, false},
		{"fe80::/10", "fe80::1%eth0", 443, true},
		{"127.0.0.1", "::1", 80, false},
		{"localhost", "127.0.0.1", 80, true},
		{"localhost", "::1", 80, true},
		{"localhost", "127.0.0.2", 80, false},
		{"localhost:3000", "127.0.0.1", 80, false},
	}
	for _, tt := range tests {
		list := listOf(t, tt.list)
		got := list.AllowsName(tt.host, tt.port)
		if addr, err := netip.ParseAddr(tt.host); err == nil {
			got = list.AllowsAddr(addr, tt.port)
		}
		if got != tt.want {
			t.Errorf("%q allows %q on %d: got %v, want %v", tt.list, tt.host, tt.port, got, tt.want)
		}
	}
}

func TestNilListIsEmpty(t *testing.T) {
	var none *List
	if none.AllowsName("localhost", 80) || none.AllowsAddr(netip.IPv6Loopback(), 80) || !none.Equal(New()) || !New().Equal(nil) {
		t.Error("a nil list differs from an empty one")
	}
}

func TestEqualIgnoresOrderAndRepeats(t *testing.T) {
	list := listOf(t, "a.corp 10.0.0.0/8")
	if !list.Equal(listOf(t, "10.1.1.1/8 A.corp. a.corp")) {
		t.Error("the same entries are not equal")
	}
	if list.Equal(listOf(t, "a.corp:443 10.0.0.0/8")) || list.Equal(nil) {
		t.Error("other entries are equal")
	}
}
