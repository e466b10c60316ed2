package oauth

import (
	"cmp"
	"regexp"
	"strings"
)

// A Challenge is what a server's 401 or 403 says about bearer tokens.
type Challenge struct {
	ResourceMetadata string `json:"resource_metadata,omitempty"`
	Scope            string `json:"scope,omitempty"`
	Error            string `json:"error,omitempty"`
}

var (
	// challengePart matches a separator, then a scheme or a parameter. It is
	// laxer than RFC 9110, as servers leave out commas and quotes.
	challengePart = regexp.MustCompile(`(^|,)?\s*([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*)))?`)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// ParseChallenge reads the Bearer challenges in WWW-Authenticate headers. The
// first value of a parameter counts, and what makes no sense is skipped.
func ParseChallenge(wwwAuthenticate []string) Challenge {
	var c Challenge
	fields := map[string]*string{"resource_metadata": &c.ResourceMetadata, "scope": &c.Scope, "error": &c.Error}
	var scheme string
	for i, part := range challengePart.FindAllStringSubmatch(strings.Join(wwwAuthenticate, ","), -1) {
		startsItem, name, isParameter := i == 0 || part[1] != "", strings.ToLower(part[2]), part[3] != ""
		switch field := fields[name]; {
		case !isParameter && startsItem:
			scheme = name
		case scheme == "bearer" && field != nil:
			*field = cmp.Or(*field, quotedPair.ReplaceAllString(part[4], "$1"), part[5])
		}
	}
	return c
}
