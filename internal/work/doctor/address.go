package doctor

import (
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/certfile"
)

// renewBy leaves a certificate of a few days, which renews itself, a quarter of its life.
const renewBy = 14 * 24 * time.Hour

// Certificate examines when one ends. what names it.
func Certificate(what string, c *x509.Certificate) Finding {
	const renew = "Renew it. Toolwicket reads its own files again by itself; a proxy may need a reload."
	switch left := time.Until(c.NotAfter); {
	case left < 0:
		return tlsCheck.Found(Problem, "%s expired on %s.", what, date(c.NotAfter)).Then(renew)
	case time.Now().Before(c.NotBefore):
		return tlsCheck.Found(Problem, "%s is not valid before %s.", what, date(c.NotBefore)).Then(setClocks)
	case left < min(renewBy, c.NotAfter.Sub(c.NotBefore)/4):
		return tlsCheck.Found(Warning, "%s expires on %s.", what, date(c.NotAfter)).Then(renew)
	}
	return tlsCheck.Found(OK, "%s lasts until %s.", what, date(c.NotAfter))
}

func servedCertificate(pair *certfile.Pair) []Finding {
	if pair == nil {
		return nil
	}
	current, stale := pair.Current()
	found := []Finding{Certificate("Toolwicket's certificate", current.Leaf)}
	if stale != nil {
		f := tlsCheck.Failed(stale)
		f.Message += " The certificate from before is served, and a restart would fail."
		found = append(found, f)
	}
	return found
}

func (s *Service) address() Finding {
	const encrypt = "Start it with --tls-cert and --tls-key, or behind a TLS proxy with --public-url https://HOST."
	public, _ := url.Parse(s.PublicURL) // It was made from a parsed address.
	addr, _ := netip.ParseAddr(public.Hostname())
	switch {
	case s.PublicURL == "" && s.Listening.IsLoopback():
		return AddressCheck.Found(OK, "Only this machine can reach Toolwicket.")
	case s.PublicURL == "" && s.Listening.IsUnspecified():
		return AddressCheck.Found(Warning, "Toolwicket serves plain http on every interface, and its configs and links name 127.0.0.1.").Then(encrypt)
	case public.Scheme != "https" && !addr.IsLoopback() && public.Hostname() != "localhost":
		return AddressCheck.Found(Warning, "Tokens and passwords cross the network unencrypted.").Then(encrypt)
	case s.Certificate != nil:
		if current, _ := s.Certificate.Current(); current.Leaf.VerifyHostname(public.Hostname()) != nil {
			return AddressCheck.Found(Warning, "Toolwicket's certificate is not for %s.", public.Hostname()).
				Then("Unless a proxy shows clients another, get one that is, or correct --public-url.")
		}
	}
	return AddressCheck.Found(OK, "Configs and links name %s.", s.PublicURL)
}

// An Arrival says how a request reached a node. It tells a stranger nothing but that.
type Arrival struct {
	PublicURL string    `json:"public_url,omitempty"`
	Findings  []Finding `json:"findings"`
}

var proxyHeaders = []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-Ip", "Forwarded", "Via"}

// Arrival examines a request that was sent to the address which people use.
func (s *Service) Arrival(r *http.Request) Arrival {
	const nginx = "With nginx, add to its location: "
	a, proxies := Arrival{PublicURL: s.PublicURL}, s.People.Proxies
	add := func(f Finding) { a.Findings = append(a.Findings, f) }
	if r.ProtoAtLeast(1, 1) && (r.TLS != nil || !strings.HasPrefix(s.PublicURL, "https://")) &&
		!slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return a // There is no sign of a proxy.
	}
	if !r.ProtoAtLeast(1, 1) {
		add(proxyCheck.Found(Warning, "The proxy speaks HTTP/1.0 to Toolwicket, in which a broken answer can pass for a whole one.").Then(nginx + "proxy_http_version 1.1;"))
	}
	const shared = "all clients share one limit on wrong passwords"
	switch {
	case s.PublicURL == "":
		add(proxyCheck.Found(Problem, "Toolwicket is behind a proxy whose address it does not know, so links are wrong and the console's forms are refused.").
			Then("Start it with --public-url https://HOST."))
	case r.Header["X-Forwarded-For"] == nil:
		add(proxyCheck.Found(Warning, "The proxy sends no X-Forwarded-For, so %s.", shared).Then(nginx + "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"))
	case !proxies.Trusts(r.RemoteAddr):
		add(proxyCheck.Found(Warning, "The proxy is not trusted to name its clients, so %s.", shared).Then("Give its address to --trusted-proxies."))
	default:
		add(proxyCheck.Found(OK, "The proxy passes on its clients' addresses."))
	}
	return a
}
