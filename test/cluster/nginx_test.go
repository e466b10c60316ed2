//go:build unix

package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// startNginx runs the manual's configuration in front of three nodes.
func startNginx(t *testing.T, address string, nodes []*node) {
	t.Helper()
	dir, manual := t.TempDir(), testenv.Must(os.ReadFile(testenv.Path(t, "docs", "cluster.md")))(t)
	config := string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1])
	replacements := map[string]string{"listen 443": "listen " + address, "/etc/ssl/tools.example.com": dir}
	for i, n := range nodes {
		replacements[fmt.Sprintf("10.0.0.1%d:7878", i+1)] = strings.TrimPrefix(n.URL, "http://")
	}
	for old, here := range replacements {
		config = strings.ReplaceAll(config, old, here)
	}
	for _, directive := range regexp.MustCompile(`(?m)^\s*(?:server|listen) ([^{\s]+)`).FindAllStringSubmatch(config, -1) {
		if !strings.HasPrefix(directive[1], "127.0.0.1:") {
			t.Fatalf("the manual's %q is not replaced by an address of the test", directive[1])
		}
	}
	key := testenv.Must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))(t)
	for name, content := range map[string][]byte{
		"fullchain.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"privkey.pem":   pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	testenv.Nginx(t, config)
}
