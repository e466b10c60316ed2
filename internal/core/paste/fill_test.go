package paste_test

import (
	"reflect"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/paste"
)

func TestFill(t *testing.T) {
	type strs = map[string]string
	tests := []struct {
		name       string
		give, want paste.Server
		values     strs
	}{
		{
			name:   "every spelling",
			give:   paste.Server{Args: []string{"${K} ${env:K} ${input:K} ${{ secrets.K }} {{K}} {env:K} {K} <K> $K YOUR_K <left>"}},
			values: strs{"K": "v", "YOUR_K": "w"},
			want:   paste.Server{Args: []string{"v v v v v v v v v w <left>"}, Placeholders: []string{"left"}},
		},
		{
			name:   "a value is not expanded or listed",
			give:   paste.Server{Bearer: "${A}", Env: strs{"E": "${B}"}, Placeholders: []string{"A", "B"}},
			values: strs{"A": "${B}", "B": "pa$SS{x}"},
			want:   paste.Server{Bearer: "${B}", Env: strs{"E": "pa$SS{x}"}},
		},
		{
			name:   "each part of an address",
			give:   paste.Server{URL: "https://u:{v}@{v}.kelp.test/{v}?k={v}"},
			values: strs{"v": "a/b@c &#"},
			want:   paste.Server{URL: "https://u:a%2Fb%40c%20%26%23@a%2Fb%40c%20%26%23.kelp.test/a%2Fb@c%20&%23?k=a%2Fb%40c%20%26%23"},
		},
		{
			name:   "a host and port",
			give:   paste.Server{URL: "http://<host>/mcp"},
			values: strs{"host": "[::1]:8080"},
			want:   paste.Server{URL: "http://[::1]:8080/mcp"},
		},
		{
			name:   "the base of an address",
			give:   paste.Server{URL: "${BASE}/mcp"},
			values: strs{"BASE": "https://kelp.test/v1"},
			want:   paste.Server{URL: "https://kelp.test/v1/mcp"},
		},
		{
			name:   "addresses and JSON in arguments",
			give:   paste.Server{Args: []string{"postgres://me:<v>@db/x", "sqlite:///<v>", `{"k":"<v>"}`}},
			values: strs{"v": `a/"b`},
			want:   paste.Server{Args: []string{"postgres://me:a%2F%22b@db/x", `sqlite:///a/"b`, `{"k":"a/\"b"}`}},
		},
		{
			name:   "a header that turns out to be a bearer token",
			give:   paste.Server{Headers: strs{"Authorization": "${AUTH}"}},
			values: strs{"AUTH": "Bearer t"},
			want:   paste.Server{Bearer: "t"},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			before := outcome(t, []paste.Server{tt.give}, nil)
			if got := tt.give.Fill(tt.values); !reflect.DeepEqual(got, tt.want) {
				t.Errorf("got  %+v\nwant %+v", got, tt.want)
			}
			if after := outcome(t, []paste.Server{tt.give}, nil); string(after) != string(before) {
				t.Errorf("the original changed to %s", after)
			}
		})
	}
}
