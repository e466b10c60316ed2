package egress

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	tests := []struct{ origin, list, want string }{
		{"https://example.com", "", "93.184.216.34:443"},
		{"https://EXAMPLE.com.:8443", "", "93.184.216.34:8443"},
		{"https://mixed.test", "", "93.184.216.34:443"},
		{"https://dual.test", "", "[2606:2800::1]:443 93.184.216.34:443 [2606:2800::2]:443"},
		{"https://[64:ff9b::93.184.216.34]", "", "[64:ff9b::5db8:d822]:443"},
		{"https://[64:ff9b::10.0.0.5]", "10.0.0.0/8", "[64:ff9b::a00:5]:443"},
		{"https://[fe80::1%25eth0]", "fe80::1", "[fe80::1%eth0]:443"},
		{"https://wiki.corp", "wiki.corp", "10.0.0.5:443"},
		{"https://mapped.test", "10.0.0.0/8:443", "10.0.0.5:443"},
		{"http://example.com", "example.com:80", "93.184.216.34:80"},
		{"http://mixed.test", "10.0.0.5", "10.0.0.5:80"},
		{"http://localhost:3000", "127.0.0.1", "127.0.0.1:3000"},
		{"http://localhost:3000", "localhost", "[::1]:3000 127.0.0.1:3000"},
		{"http://[::1]:3000", "localhost", "[::1]:3000"},
	}
	for _, tt := range tests {
		t.Run(tt.origin, func(t *testing.T) {
			var network recorder
			_, err := post(t, allowing(t, newGuard(t, Options{Dial: network.dial}), tt.list), tt.origin)

			wantFailure(t, err, fault.Unreachable, "the connection was refused")
			if got := network.dialled(); got != tt.want {
				t.Errorf("dialled %q, want %q", got, tt.want)
			}
		})
	}
}

func TestRefusalOffersTheEntryThatLiftsIt(t *testing.T) {
	tests := []struct{ origin, list, offer string }{
		{"http://127.0.0.1:3001", "", "127.0.0.1:3001"},
		{"http://127.0.0.1:3001", "127.0.0.1:3000", "127.0.0.1:3001"},
		{"http://localhost:3001", "", "localhost:3001"},
		{"http://example.com", "", "example.com:80"},
		{"https://wiki.corp", "corp", "wiki.corp:443"},
		{"https://10.0.0.5", "wiki.corp", "10.0.0.5:443"},
		{"https://mapped.test", "", "mapped.test:443"},
		{"https://169.254.169.254", "", "169.254.169.254:443"},
		{"https://100.64.0.1", "", "100.64.0.1:443"},
		{"https://0.0.0.0", "127.0.0.1", "0.0.0.0:443"},
		{"https://[::ffff:127.0.0.1]", "", "127.0.0.1:443"},
		{"https://[::]", "", "'[::]:443'"},
		{"https://[::1]", "", "'[::1]:443'"},
		{"https://[fd00:ec2::254]", "", "'[fd00:ec2::254]:443'"},
		{"https://[fe80::1%25eth0]", "", "'[fe80::1]:443'"},
		{"https://[2001:db8::1%25eth0]", "", "'[2001:db8::1]:443'"},
		{"https://[64:ff9b::127.0.0.1]", "", "'[64:ff9b::7f00:1]:443'"},
		{"https://[2002:7f00:1::]", "", "'[2002:7f00:1::]:443'"},
	}
	for _, tt := range tests {
		t.Run(tt.origin, func(t *testing.T) {
			var network recorder
			g := newGuard(t, Options{Dial: network.dial})

			_, err := post(t, allowing(t, g, tt.list), tt.origin)
			wantFailure(t, err, fault.HostNotAllowed, "to run: toolwicket host allow "+tt.offer)
			if got := network.dialled(); got != "" {
				t.Fatalf("dialled %s", got)
			}

			_, err = post(t, allowing(t, g, strings.Trim(tt.offer, "'")), tt.origin)
			wantFailure(t, err, fault.Unreachable, "the connection was refused")
		})
	}
}

func TestUnusableAddressesAreNotDialled(t *testing.T) {
	for origin, words := range map[string]string{
		"https://nowhere.test":      "nowhere.test:443: DNS knows no such host",
		"https://addressless.io":    "DNS knows no such host",
		"ftp://example.com":         "not an http or https URL",
		"https://example.com:0":     "valid host and port",
		"https://example.com:70000": "valid host and port",
		"https://2130706433":        "valid host and port",
		"https://a;reboot;.corp":    "valid host and port",
		"https://:443":              "valid host and port",
	} {
		t.Run(origin, func(t *testing.T) {
			var network recorder
			g := newGuard(t, Options{Dial: network.dial})
			_, err := post(t, g.Transport(func() *hostlist.List { return nil }), origin)

			wantFailure(t, err, fault.Unreachable, words)
			if got := network.dialled(); got != "" {
				t.Errorf("dialled %s", got)
			}
		})
	}
}

func TestDNSGetsNoSecondAnswer(t *testing.T) {
	var network recorder
	answer := "93.184.216.34"
	transport := allowing(t, newGuard(t, Options{
		Dial: network.dial,
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			defer func() { answer = "127.0.0.1" }()
			return []netip.Addr{netip.MustParseAddr(answer)}, nil
		},
	}), "")

	_, err := post(t, transport, "https://rebind.test")
	wantFailure(t, err, fault.Unreachable, "refused")
	_, err = post(t, transport, "https://rebind.test")
	wantFailure(t, err, fault.HostNotAllowed, "resolves to a private address")
	if got := network.dialled(); got != "93.184.216.34:443" {
		t.Errorf("dialled %q", got)
	}
}

func TestOwnServicesAreRefusedWhateverTheList(t *testing.T) {
	tests := []struct {
		own, origin string
		refused     bool
	}{
		{"127.0.0.1:8080", "http://127.0.0.1:8080", true},
		{"127.0.0.1:8080", "http://localhost:8080", true},
		{"127.0.0.1:8080", "http://0.0.0.0:8080", true},
		{"127.0.0.1:8080", "http://[::]:8080", true},
		{"127.0.0.1:8080", "http://[::ffff:127.0.0.1]:8080", true},
		{"127.0.0.1:8080", "http://127.0.0.1:8081", false},
		{"127.0.0.1:8080", "http://192.168.1.20:8080", false},
		{":8080", "http://127.9.9.9:8080", true},
		{"0.0.0.0:8080", "http://192.168.1.20:8080", true},
		{"[::]:8080", "http://[64:ff9b::192.168.1.20]:8080", true},
		{"[::]:8080", "http://192.168.1.21:8080", false},
		{"DB.corp:5432", "http://10.0.0.9:5432", true},
		{"db.corp:5432", "https://db-alias.corp:5432", true},
		{"db.corp:5432", "https://db.corp", false},
		{"db.corp", "https://db.corp", true},
		{"", "http://127.0.0.1:8080", false},
	}
	for _, tt := range tests {
		t.Run(tt.own+" "+tt.origin, func(t *testing.T) {
			var network recorder
			g := newGuard(t, Options{Dial: network.dial})
			g.Forbid(tt.own)

			_, err := post(t, allowing(t, g, "0.0.0.0/0 ::/0"), tt.origin)

			if !tt.refused {
				wantFailure(t, err, fault.Unreachable, "the connection was refused")
				return
			}
			wantFailure(t, err, fault.HostNotAllowed, "Toolwicket's own")
			if strings.Contains(err.Error(), "host allow") || network.dialled() != "" {
				t.Errorf("got %q and dialled %q; want no offer and no dial", err, network.dialled())
			}
		})
	}
}

func TestDatabaseStaysForbiddenWhenItMovesOrDNSFails(t *testing.T) {
	database := []netip.Addr{netip.MustParseAddr("10.0.0.9")}
	var outage error
	g := newGuard(t, Options{Resolve: func(context.Context, string) ([]netip.Addr, error) { return database, outage }})
	g.Forbid("db.corp:5432")
	transport := allowing(t, g, "10.0.0.0/8")

	database = []netip.Addr{netip.MustParseAddr("10.0.0.10")}
	_, err := post(t, transport, "http://10.0.0.10:5432")
	wantFailure(t, err, fault.HostNotAllowed, "Toolwicket's own")

	database, outage = nil, &net.DNSError{IsTimeout: true}
	_, err = post(t, transport, "http://10.0.0.10:5432")
	wantFailure(t, err, fault.HostNotAllowed, "Toolwicket's own")
}

func TestPrivate(t *testing.T) {
	g := newGuard(t, Options{})
	for host, want := range map[string]bool{
		"localhost:3000":  true,
		"wiki.corp":       true,
		"169.254.169.254": true,
		"[::1]":           true,
		"example.com":     false,
		"mixed.test":      false,
		"nowhere.test":    false,
		"":                false,
	} {
		if got := g.Private(t.Context(), &url.URL{Scheme: "https", Host: host}); got != want {
			t.Errorf("Private(%q) = %v, want %v", host, got, want)
		}
	}
}
