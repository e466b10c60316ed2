package paste_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/paste"
)

func TestMasked(t *testing.T) {
	build := func() paste.Server {
		return paste.Server{
			URL:          "https://me:pw@kelp.test/v1/k3y-9f2a77/<team>/mcp?key=abc&k=${KEY}",
			Bearer:       "$FILLED_IN",
			Headers:      map[string]string{"X-Key": "${KEY}", "X-Mixed": "abc${KEY}"},
			Command:      "kelp --token abc",
			Args:         []string{"--token", "abc"},
			Env:          map[string]string{"A": "abc", "EMPTY": ""},
			Placeholders: []string{"KEY", "team"},
		}
	}
	want := paste.Server{
		URL:          "https://[masked]:[masked]@kelp.test/v1/[masked]/<team>/mcp?key=[masked]&k=${KEY}",
		Bearer:       "[masked]",
		Headers:      map[string]string{"X-Key": "${KEY}", "X-Mixed": "[masked]"},
		Command:      "kelp --token [masked]",
		Args:         []string{"--token", "[masked]"},
		Env:          map[string]string{"A": "[masked]", "EMPTY": ""},
		Placeholders: []string{"KEY", "team"},
	}
	s := build()
	if got := s.Masked(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if !reflect.DeepEqual(s, build()) {
		t.Errorf("the original changed to %+v", s)
	}
}

func TestMaskedArguments(t *testing.T) {
	// Arguments are separated by "|". An empty want means that nothing changes.
	tests := []struct{ give, want string }{
		{"-y|@kelp/context7-mcp@1.0.3|kelp==2.1|ghcr.io/kelp/s3-server:1.4|images.test/kelp:edge|--port|8080", ""},
		{`/home/Ana/Notes2|C:\Data\Q3|My Notes|--read-only|-e|KELP_TOKEN`, ""},
		{"--api-key|<key>|--token=${key}|https://api.kelp.test/v2", ""},
		{"--api-key|abc|--no-auth|--verbose", "--api-key|[masked]|--no-auth|--verbose"},
		{"--access-token=abc|--region=eu", "--access-token=[masked]|--region=eu"},
		{"-e|ZONE=abc|--env=ZONE=abc", "-e|ZONE=[masked]|--env=[masked]"},
		{"--header|X-Org: abc|Authorization: Token abc", "--header|[masked]|Authorization: [masked]"},
		{"postgres://me:abc@db/x|--db=redis://:abc@db", "postgres://[masked]:[masked]@db/x|--db=redis://:[masked]@db"},
		{"sk-live-4f9a8b7c|ghp_AbCdEfGh|YWJjZGVm==|--id=9f8e7d6c5b", "[masked]|[masked]|[masked]|--id=[masked]"},
		{`--config|{"k":"abc"}`, "--config|[masked]"},
		{`-c|kelp --token abc --note "d e"`, "-c|kelp --token [masked] --note [masked]"},
	}
	for _, tt := range tests {
		if tt.want == "" {
			tt.want = tt.give
		}
		s := paste.Server{Args: strings.Split(tt.give, "|"), Placeholders: []string{"key"}}
		if got := strings.Join(s.Masked().Args, "|"); got != tt.want {
			t.Errorf("got  %s\nwant %s", got, tt.want)
		}
	}
}

func TestSecrets(t *testing.T) {
	tests := map[string][]string{
		"": nil,
		"https://kelp.test:8443/v1/streamable-http?v=2":   nil,
		"https://me:p%40ss@kelp.test/mcp":                 {"me", "p%40ss", "p@ss"},
		"https://kelp.test/s/Zk9xQmFk/mcp":                {"Zk9xQmFk"},
		"https://kelp.test/?key=abc&profile=one+two+3&e=": {"abc", "one two 3", "one+two+3"},
		"https://kelp.test/?Zk9xQmFk==#token=abc":         {"Zk9xQmFk==", "abc"},
	}
	for address, want := range tests {
		if got := paste.Secrets(address); !slices.Equal(got, want) {
			t.Errorf("Secrets(%q) = %q, want %q", address, got, want)
		}
	}
}
