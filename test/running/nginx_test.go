//go:build linux

package running_test

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// behindNginx serves behind the manual's configuration, with some of its text replaced.
func behindNginx(t *testing.T, pair *keyPair, flags []string, replaced ...string) site {
	t.Helper()
	public := testenv.FreeAddress(t)
	s := serve(t, append([]string{"--public-url", "https://" + public}, flags...)...)
	config := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(testenv.Must(os.ReadFile(testenv.Path(t, "docs", "running.md")))(t))[1]
	testenv.Nginx(t, strings.NewReplacer(append(replaced,
		"listen 443", "listen "+public, "127.0.0.1:7878", s.Await(`listen=(\S+)`),
		"/etc/ssl/tools.example.com/fullchain.pem", pair.cert, "/etc/ssl/tools.example.com/privkey.pem", pair.key)...).Replace(string(config)))
	return s
}

func TestBehindNginx(t *testing.T) {
	t.Parallel()
	pair, server := newKeyPair(t, year, "127.0.0.1"), newSlowServer(t)
	s := behindNginx(t, pair, nil)
	transport := pair.transport(t)
	transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext
	client := mcptest.NewClientOver(t, transport, s.URL+"/mcp", s.connect(server.Server), mcptest.Legacy)

	server.begin(t, client)()
	large := fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("x", 2<<20)) // More than nginx takes by default.
	if r := client.Call("fake_echo", large); r.Text() != large {
		t.Errorf("a large call got %.200s", r.Body)
	}

	testenv.Contains(t, s.Must("agent", "config", "bot", "--client", "json"), s.URL+"/mcp")
	s.Must("setting", "set", "approval-hold", "0s")
	s.Must("tool", "set", "fake/echo", "--mode", "ask")
	testenv.Contains(t, client.Call("fake_echo", "{}").Body, s.URL+"/w/default/approvals/")

	b := newBrowser(t, transport, s.URL)
	b.setUp(s)
	testenv.Contains(t, b.page("/w/default/approvals"), "fake_echo")
	live, err := b.Get(s.URL + "/w/default/live")
	testenv.Check(t, err)
	defer live.Body.Close()
	testenv.Contains(t, testenv.Must(mcptest.NextEvent(bufio.NewReader(live.Body)))(t), `"count":1`)

	// What a client says of its own address does not count.
	b.post(s.URL+"/login", url.Values{"email": {email}, "password": {"not the password"}}, "X-Forwarded-For", "192.0.2.1")
	testenv.Contains(t, s.command(pair, "login", s.URL, "--email", email, "--password-file", s.File(password)), "Logged in")
	testenv.Contains(t, s.command(pair, "audit", "list", "--installation", "--action", "person.wrong_password"), "from 127.0.0.2")
}

// command runs the binary for a person who trusts a certificate, and returns all that it printed.
func (s site) command(trusted *keyPair, args ...string) string {
	s.T.Helper()
	cmd := testenv.Toolwicket(s.T, args...)
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+trusted.cert, "TOOLWICKET_LOGIN="+s.Child.Dir+".login")
	output, _ := cmd.CombinedOutput()
	return string(output)
}
