package oauth_test

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/outbound/oauth"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestParseChallenge(t *testing.T) {
	t.Parallel()
	tests := []struct {
		headers string // one a line
		want    oauth.Challenge
	}{
		{``, oauth.Challenge{}},
		{`Bearer`, oauth.Challenge{}},
		{`Bearer error="e", scope="a b", resource_metadata="https://x/y?a=1,2"`, oauth.Challenge{ResourceMetadata: "https://x/y?a=1,2", Scope: "a b", Error: "e"}},
		{` bearer SCOPE = a,resource_metadata=https://x/y`, oauth.Challenge{ResourceMetadata: "https://x/y", Scope: "a"}},
		{`Bearer realm="r" stray scope="a"`, oauth.Challenge{Scope: "a"}},
		{`Bearer error_description="no \"scope=x\", Basic", scope="a\\b"`, oauth.Challenge{Scope: `a\b`}},
		{`DPoP scope="x", Negotiate abc==, Bearer scope="a", Basic error="x"`, oauth.Challenge{Scope: "a"}},
		{"Basic scope=x\nBearer scope=a\nBearer scope=b, error=e", oauth.Challenge{Scope: "a", Error: "e"}},
		{`Bearer error="e", scope="unfinished`, oauth.Challenge{Error: "e"}},
	}
	for _, tt := range tests {
		testenv.Equal(t, tt.headers, oauth.ParseChallenge(strings.Split(tt.headers, "\n")), tt.want)
	}
}
