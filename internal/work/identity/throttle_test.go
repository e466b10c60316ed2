package identity

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestThrottleBursts(t *testing.T) {
	t.Parallel()
	same := func(int) string { return "same" }
	each := func(i int) string { return fmt.Sprint(i) }
	for _, tt := range []struct {
		name           string
		email, address func(int) string
		familiar       bool
		want           int
	}{
		{"one account from one address", same, same, false, 10},
		{"one account from a familiar address", same, same, true, 10},
		{"many accounts from one address", each, same, false, 50},
		{"one account from many addresses", same, each, false, 30},
		{"familiar addresses skip the account's limit", same, each, true, 100},
	} {
		th, allowed := new(throttle), 0
		for i := range 100 {
			if _, err := th.take(noon, tt.email(i), tt.address(i), tt.familiar); err == nil {
				allowed++
			}
		}
		if allowed != tt.want {
			t.Errorf("%s: %d tries, want %d", tt.name, allowed, tt.want)
		}
	}
}

func TestOneStrangerNeverLocksAPersonOut(t *testing.T) {
	t.Parallel()
	th, guesses := new(throttle), 0
	for now := noon; now.Before(noon.Add(time.Hour)); now = now.Add(time.Second) {
		if _, err := th.take(now, "ada", "stranger", false); err == nil {
			guesses++
		}
		forgive, err := th.take(now, "ada", "her new laptop", false)
		if err != nil {
			t.Fatalf("after %s: %v", now.Sub(noon), err)
		}
		forgive()
	}
	if guesses != 69 {
		t.Errorf("%d guesses in an hour, want ten and then one a minute", guesses)
	}
}

func TestWhereARequestCameFrom(t *testing.T) {
	t.Parallel()
	guessed := Proxies{Guessed: true}
	listed, err := ParseProxies([]string{"127.0.0.1", " 198.51.100.0/24"})
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		proxies   Proxies
		peer      string
		forwarded []string
		want      string
	}{
		{Proxies{}, "127.0.0.1:9", []string{"192.0.2.1"}, "127.0.0.1"},
		{guessed, "198.51.100.1:9", []string{"192.0.2.1"}, "198.51.100.1"},
		{guessed, "10.0.0.1:9", []string{"192.0.2.9", "192.0.2.8, 192.0.2.1"}, "192.0.2.1"},
		{guessed, "[::1]:9", []string{"2001:db8::1"}, "2001:db8::/64"},
		{guessed, "[::ffff:10.0.0.1]:9", []string{"junk"}, "10.0.0.1"},
		{guessed, "", nil, "an unknown address"},
		{guessed, "127.0.0.1:9", []string{"192.0.2.1, 10.0.0.2"}, "10.0.0.2"},
		{listed, "127.0.0.1:9", []string{"192.0.2.9, 192.0.2.1", "198.51.100.7"}, "192.0.2.1"},
		{listed, "10.0.0.1:9", []string{"192.0.2.1"}, "10.0.0.1"},
	} {
		if got := network(tt.proxies.RemoteAddr(&http.Request{RemoteAddr: tt.peer, Header: http.Header{"X-Forwarded-For": tt.forwarded}})); got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}
