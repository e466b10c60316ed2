package program_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/program"
)

func parse(line string) *program.Program {
	words := strings.Fields(line)
	return &program.Program{Command: words[0], Args: words[1:]}
}

func TestTheWholeCommandShowsLessItsKeys(t *testing.T) {
	for line, want := range map[string]string{
		"server --password canary":                          "server --password [masked]",
		"/opt/My App/server --password canary":              `"/opt/My App/server" --password [masked]`,
		"npx -y @21st-dev/magic@0.1 0123456789abcdef01234":  "npx -y @21st-dev/magic@0.1 [masked]",
		"/srv/build-0123456789abcdef0123456/server":         "/srv/build-0123456789abcdef0123456/server",
		"server /srv/build-0123456789abcdef0123456":         "server /srv/build-0123456789abcdef0123456",
		"docker run -e KEY=canary r2d2.test/k8s/a1b:2024.1": "docker run -e KEY=[masked] r2d2.test/k8s/a1b:2024.1",
	} {
		if p, err := program.New(line, nil); err != nil || p.String() != want {
			t.Errorf("%s: got %v, %v", line, p, err)
		}
	}
	if _, err := program.New(`server --password "canary"`, nil); !fault.Is(err, fault.Invalid) {
		t.Errorf("quotes in a command: got %v", err)
	}
}

func TestOriginNamesThePackageAndNoKey(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @acme/server@1.2.0 /srv":             "local:npx @acme/server",
		`C:\node\NPX.cmd server@latest`:              "local:npx server",
		"uvx mcp-server-time==0.6":                   "local:uvx mcp-server-time",
		"docker run -i -e KEY=canary mcp/time:2":     "local:docker mcp/time",
		"server postgres://me:canary@db/main":        "local:server",
		"server --token canary":                      "local:server",
		"/opt/server sk-canary-0123456789abcdefABCD": "local:server",
	} {
		p := parse(line)
		if got := p.Origin(); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
		if printed := fmt.Sprintf("%v %+v", p, p); strings.Contains(printed, "canary") {
			t.Errorf("%s prints as %s", line, printed)
		}
	}
}

func TestSecrets(t *testing.T) {
	for _, tt := range []struct {
		line, variable, value string
		secret                bool
	}{
		{"server", "an-ordinary-key", "an-ordinary-key", true},
		{"server", "Bearer an-ordinary-key", "an-ordinary-key", true},
		{"server", "/wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzKEY", "/wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzKEY", true},
		{"server", "postgres://me:the-password@db/main", "the-password", true},
		{"server", "/Users/Ada/Documents/notes", "/Users/Ada/Documents/notes", false},
		{"server", `C:\Users\Ada\notes.json`, `C:\Users\Ada\notes.json`, false},
		{"server", "https://api.example.com/v1", "https://api.example.com/v1", false},
		{"server --api-key an-ordinary-key", "", "an-ordinary-key", true},
		{"server --api-key=an-ordinary-key", "", "an-ordinary-key", true},
		{"docker run --env=KEY=an-ordinary-key image", "", "an-ordinary-key", true},
		{"server Inventory2024", "", "Inventory2024", false},
	} {
		p := parse(tt.line)
		p.SetEnv(map[string]string{"NAME": tt.variable})
		if got := slices.Contains(p.Secrets(), tt.value); got != tt.secret {
			t.Errorf("%s with %q: %q is secret: %v", tt.line, tt.variable, tt.value, got)
		}
	}
}

func TestContainer(t *testing.T) {
	got, err := parse(`podman container run -it --rm --name x -e A -e B=1=2 --entrypoint=/s -w /app -v C:\docs:/docs:ro --mount type=bind,src=/a,dst=/b r.test:5000/i:1 --privileged`).Container()
	want := &program.Container{
		Image: "r.test:5000/i:1", Entrypoint: "/s", Args: []string{"--privileged"}, Dir: "/app", Env: map[string]string{"B": "1=2"},
		Mounts: []program.Mount{{Source: `C:\docs`, Target: "/docs", ReadOnly: true}, {Source: "/a", Target: "/b"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, line := range []string{
		"docker", "docker run", "docker run -e", "docker exec -i other sh", "docker -H tcp://elsewhere run image", "docker run --device /dev/x image",
		"docker run -v named:/data image", "podman run --rootfs /", "podman run dir:relative", "podman run oci-archive:/tmp/image",
	} {
		if _, err := parse(line).Container(); !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func FuzzContainer(f *testing.F) {
	f.Add("run -i -e A=b -v /a:/b:ro --mount src=/c,dst=/d image:1 arg")
	f.Fuzz(func(t *testing.T, line string) {
		p := &program.Program{Command: "docker", Args: strings.Split(line, " ")}
		if c, err := p.Container(); err == nil && (c.Image == "" || strings.ContainsAny(c.Image[:1], "-/.")) {
			t.Errorf("an engine would take the image %q for a flag or a file", c.Image)
		}
	})
}
