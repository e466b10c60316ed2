package doctor

import (
	"crypto/x509"
	"net/netip"
	"testing"
	"time"
)

func TestLevels(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	lasting := func(from, to time.Duration) Finding {
		return Certificate("It", &x509.Certificate{NotBefore: now.Add(from), NotAfter: now.Add(to)})
	}
	// The answer took a minute, which must not count as skew.
	reading := func(at time.Duration) Finding { return Skew("Theirs", "ours", now.Add(at), now, now.Add(time.Minute)) }
	for want, findings := range map[string][]Finding{
		OK:      {judgeSpace(1 << 30), lasting(-60*day, 30*day), lasting(-3*day, 3*day), reading(-time.Second), reading(30 * time.Second), reading(61 * time.Second)},
		Warning: {judgeSpace(1<<30 - 1), lasting(-80*day, 10*day), lasting(-5*day, day), reading(-3 * time.Second), reading(63 * time.Second)},
		Problem: {judgeSpace(0), lasting(-90*day, -time.Second), lasting(day, 90*day), reading(-time.Hour), reading(70 * time.Second)},
	} {
		for _, f := range findings {
			if f.Level != want || (f.Fix == "") != (want == OK) {
				t.Errorf("got %+v, want the level %s", f, want)
			}
		}
	}
}

func TestAddressesThatMislead(t *testing.T) {
	for s, want := range map[Service]string{
		{Listening: netip.IPv6Loopback()}:                                            OK,
		{Listening: netip.IPv4Unspecified()}:                                         Warning,
		{Listening: netip.MustParseAddr("192.0.2.1")}:                                Warning,
		{Listening: netip.IPv6Loopback(), PublicURL: "http://tools.example.com"}:     Warning,
		{Listening: netip.IPv4Unspecified(), PublicURL: "http://localhost:7878"}:     OK,
		{Listening: netip.IPv4Unspecified(), PublicURL: "https://tools.example.com"}: OK,
	} {
		if got := s.address(); got.Level != want {
			t.Errorf("%+v: got %+v, want the level %s", s, got, want)
		}
	}
}
