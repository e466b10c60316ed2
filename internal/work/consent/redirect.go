package consent

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// editorSchemes are those of clients that do not name theirs after a domain, as
// RFC 8252, section 7.1 asks. Any other bare word might run a script or a program.
var editorSchemes = []string{"cursor", "vscode", "vscode-insiders", "windsurf"}

func parseRedirect(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err == nil && u.User == nil && u.Opaque == "" && isPlainASCII(address) && isPlainASCII(u.Host) && !strings.ContainsAny(address, `#\`) {
		if u.Scheme == "https" && u.Hostname() != "" || isLoopback(u) || strings.Contains(u.Scheme, ".") || slices.Contains(editorSchemes, u.Scheme) {
			return u, nil
		}
	}
	return nil, fault.New(InvalidRedirect, "A redirect address is https, http on loopback, or an app's own scheme, and has no fragment.")
}

// isPlainASCII keeps out the letters by which one host passes for another.
func isPlainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isLoopback(u *url.URL) bool {
	return u.Scheme == "http" && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())
}

// sameButForPort lets a program on the person's machine listen wherever it can (RFC 8252, section 7.3).
func sameButForPort(registered string, u *url.URL) bool {
	r, err := url.Parse(registered)
	return err == nil && isLoopback(r) && isLoopback(u) && r.Hostname() == u.Hostname() && r.RequestURI() == u.RequestURI()
}

// destination names who gets what is sent to a redirect address.
func destination(u *url.URL) string {
	if u.Host == "" {
		return u.Scheme + ":"
	}
	return u.Scheme + "://" + u.Host
}

// answerAt returns a redirect address with an answer added to its own query.
func (s *Service) answerAt(redirect, state string, answer url.Values) string {
	if answer.Set("iss", s.Issuer); state != "" {
		answer.Set("state", state)
	}
	if strings.Contains(redirect, "?") {
		return redirect + "&" + answer.Encode()
	}
	return redirect + "?" + answer.Encode()
}
