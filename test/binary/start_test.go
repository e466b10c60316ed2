package binary_test

import (
	"os"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// refuses checks that a child does not start, and says each of the phrases.
func refuses(t *testing.T, child *testenv.Child, phrases ...string) {
	t.Helper()
	if child.Launch(); child.Wait() != 1 {
		t.Errorf("exit code %d, want 1", child.Wait())
	}
	for _, phrase := range phrases {
		if !strings.Contains(child.Output(), phrase) {
			t.Errorf("it said %q, want %q in that", child.Output(), phrase)
		}
	}
}

func TestASecondServerIsRefused(t *testing.T) {
	t.Parallel()
	first := serve(t)

	onItsFolder := testenv.NewChild(t)
	onItsFolder.Dir = first.Dir
	refuses(t, onItsFolder, "Another Toolwicket is serving from "+first.Dir, "TOOLWICKET_DATA")

	onItsPort := testenv.NewChild(t)
	onItsPort.URL = first.URL
	refuses(t, onItsPort, "cannot listen at", "--listen")

	first.operator.AddAgent("unharmed")
}

func TestALostOrWrongKeyIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, g gateway) {
		const credential = "the-servers-own-token"
		server := mcptest.NewServer(t, mcptest.Options{Token: credential})
		token := g.connect(server.URL, "--token-file", g.operator.File(credential))
		g.Kill()
		keyFile := g.path(datadir.Key)
		key, err := os.ReadFile(keyFile)
		testenv.Check(t, err)

		testenv.Check(t, os.Remove(keyFile))
		refuses(t, g.Child, "encrypted with a key", "TOOLWICKET_KEY", keyFile)
		if _, err := os.Stat(keyFile); err == nil {
			t.Error("a new key was made in place of the lost one")
		}
		for content, phrase := range map[string]string{vault.NewKey().Reveal(): "encrypted with a key", string(key[:len(key)/2]): "key", "": "key"} {
			testenv.Check(t, os.WriteFile(keyFile, []byte(content), 0o600))
			if refuses(t, g.Child, phrase); content != "" && strings.Contains(g.Output(), content) || strings.Contains(g.Output(), "(internal)") {
				t.Errorf("a bad key file gave: %s", g.Output())
			}
		}
		testenv.Check(t, os.WriteFile(keyFile, key, 0o600))
		g.Env = []string{"TOOLWICKET_KEY=" + vault.NewKey().Reveal()}
		refuses(t, g.Child, "encrypted with a key")

		testenv.Check(t, os.Remove(keyFile))
		g.Env = []string{"TOOLWICKET_KEY=" + string(key)}
		g.Start()
		if r := g.client(token, mcptest.Modern).Call("fake_echo", "{}"); r.Text() != "{}" {
			t.Errorf("with the right key: %s", r.Body)
		}
	})
}

func TestTheCredentialNeverGoesToADeadServersAddress(t *testing.T) {
	t.Parallel()
	g := serve(t)
	g.Kill()
	successor := mcptest.NewServer(t, mcptest.Options{})
	testenv.Check(t, os.WriteFile(g.path("address"), []byte(strings.TrimSuffix(successor.URL, "/mcp")), 0o600))

	if output := g.operator.Fails("unavailable", "agent", "list"); !strings.Contains(output, "toolwicket serve") || len(successor.Requests("")) > 0 {
		t.Errorf("it said %s, after %d requests", output, len(successor.Requests("")))
	}
}

func TestFlagsCanBeVariables(t *testing.T) {
	t.Parallel()
	child := testenv.NewChild(t)
	child.Env = []string{"TOOLWICKET_DRAIN=canary"}
	if refuses(t, child, "TOOLWICKET_DRAIN", "--drain", "25s"); strings.Contains(child.Output(), "canary") {
		t.Errorf("it repeats the value: %s", child.Output())
	}

	// The child has --listen, which wins. An env file that was saved on Windows leaves a carriage return.
	child.Env = []string{"TOOLWICKET_PUBLIC_URL=https://tools.example.com\r", "TOOLWICKET_DEMO=true", "TOOLWICKET_DRAIN=", "TOOLWICKET_LISTEN=nowhere"}
	child.Launch()
	child.Await(`serving at https://tools\.example\.com\n(?s:.*)The demo is ready`)
}
