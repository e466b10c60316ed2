package server

import (
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// fixtureVariable names the fixture's program to the copy of this test that runs in isolation.
const fixtureVariable = "CONFORMANCE_FIXTURE"

func TestServerScenarios(t *testing.T) {
	testenv.Conformance(t)
	fixture, isolated := os.LookupEnv(fixtureVariable)
	if !isolated {
		fixture = filepath.Join(t.TempDir(), "fixture")
		build := exec.Command("go", "build", "-buildvcs=false", "-o", fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building the fixture: %v\n%s", err, output)
		}
	}
	for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			if isolated {
				runSuite(t, fixture, revision)
				return
			}
			self := testenv.Isolated(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
			self.Env = append(os.Environ(), fixtureVariable+"="+fixture)
			output, err := self.CombinedOutput()
			if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
				t.Errorf("the suite did not pass: %v", err)
			}
		})
	}
}

func runSuite(t *testing.T, fixture, revision string) {
	const address = "127.0.0.1:3001" // Nothing else is on this network.
	testenv.Start(t, exec.Command(fixture, "-http="+address, fmt.Sprint("-stateless=", revision == mcptest.Modern)))
	testenv.Eventually(t, "the fixture", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	// The suite sends no token, so a proxy adds one, and leaves Host and Origin alone.
	shim := httptest.NewUnstartedServer(nil)
	public := "http://" + shim.Listener.Addr().String()
	g := nodetest.Start(t, func(c *node.Config) { c.PublicURL = public })
	g.Connect("fixture", "http://"+address+"/mcp", "--keep-names")
	g.Must("connector", "set", "fixture", "--sampling", "--roots")
	token := g.AddAgent("suite", "--allow", "*", "--approve", "*", "--resources", "fixture", "--prompts", "fixture", "--index-threshold", "0")
	gateway, err := url.Parse(g.LocalURL)
	if err != nil {
		t.Fatal(err)
	}
	shim.Config.Handler = &httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(gateway)
		r.Out.Host, r.Out.Header["Authorization"] = r.In.Host, []string{"Bearer " + token}
	}}
	shim.Start()
	defer shim.Close()
	defer shim.CloseClientConnections()

	args := []string{"server", "--url", public + "/mcp", "--requirements", revision, "--output-dir", t.TempDir()}
	if revision == mcptest.Modern {
		args = append(args, "--expected-failures", testenv.Path(t, "test", "conformance", "server", "expected-failures.yml"))
	}
	output, err := testenv.Conformance(t, args...).CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Error(err)
	}
}
