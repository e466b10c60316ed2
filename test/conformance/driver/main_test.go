package main

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// unjudged are the scenarios that run, and whose checks are not held against Toolwicket.
var unjudged = []string{
	// Unscored extensions that Toolwicket does not have.
	"auth/client-credentials-jwt", "auth/dpop", "auth/dpop-nonce", "auth/enterprise-managed-authorization", "auth/wif-jwt-bearer",
}

// endings are how the driver must end, where that is not "ok".
var endings = map[string]string{
	"auth/resource-mismatch":        "resource_mismatch",
	"auth/metadata-issuer-mismatch": "issuer_mismatch",
	"auth/scope-retry-limit":        string(callbackRefused),
	"auth/iss-supported-missing":    string(callbackRefused),
	"auth/iss-wrong-issuer":         string(callbackRefused),
	"auth/iss-unexpected":           string(callbackRefused),
	"auth/iss-normalized":           string(callbackRefused),
}

func TestClientScenarios(t *testing.T) {
	suite := testenv.Conformance(t, "client")
	driver := filepath.Join(t.TempDir(), "driver")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", driver, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the driver: %v\n%s", err, output)
	}
	for revision, scenarios := range map[string]int{mcptest.Legacy: 25, mcptest.Modern: 39} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			results := t.TempDir()
			// The suite starts every scenario at once. The lock has their nodes take turns.
			command := "flock " + filepath.Join(results, "lock") + " " + driver
			cmd := testenv.Isolated(slices.Concat([]string{suite.Path}, suite.Args[1:],
				[]string{"--requirements", revision, "--command", command, "--timeout", "400000", "--output-dir", results})...)
			cmd.Dir, cmd.Env = suite.Dir, suite.Env
			output, err := cmd.CombinedOutput() // Its exit code counts the unjudged, and ignores how the driver ended.
			plain, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
			auth, _ := filepath.Glob(filepath.Join(results, "auth", "*", "checks.json"))
			if len(plain)+len(auth) != scenarios {
				t.Fatalf("%d scenarios have results, want %d: %v\n%s", len(plain)+len(auth), scenarios, err, output)
			}
			for _, checks := range slices.Concat(plain, auth) {
				folder := filepath.Dir(checks)
				name := strings.TrimPrefix(folder[:len(folder)-len("-2006-01-02T15-04-05-000Z")], results+"/")
				if !slices.Contains(unjudged, name) {
					t.Run(name, func(t *testing.T) { judge(t, folder, cmp.Or(endings[name], "ok")) })
				}
			}
		})
	}
}

func judge(t *testing.T, folder, ending string) {
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	if got := strings.TrimSpace(string(read("stdout.txt"))); got != ending {
		t.Errorf("the driver ended with %q, want %s:\n%s", got, ending, read("stderr.txt"))
	}
	var checks []struct{ ID, Status, Description, ErrorMessage string }
	if err := json.Unmarshal(read("checks.json"), &checks); err != nil {
		t.Fatal(err)
	}
	passed := false
	for _, c := range checks {
		if passed = passed || c.Status == "SUCCESS"; c.Status == "FAILURE" || c.Status == "WARNING" {
			t.Errorf("%s of %s: %s %s", c.Status, c.ID, c.Description, c.ErrorMessage)
		}
	}
	if !passed {
		t.Error("no check passed")
	}
}
