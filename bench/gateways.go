package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/toolwicket/toolwicket"

var errNotInstalled = errors.New("not installed")

// A gateway is a program that stands between the load driver and the upstream.
type gateway struct {
	name string
	// program returns its executable, built into dir if need be.
	program func(ctx context.Context, dir string) (string, error)
	// args returns the arguments that make it serve as in.
	args func(in *instance) ([]string, error)
	// health answers 200 once it is ready. Without one, listening is enough.
	health string
}

var (
	toolwicket = &gateway{name: "toolwicket", program: build("cmd/toolwicket"), args: serveArgs, health: "/healthz"}
	forwarder  = &gateway{name: "forwarder", program: build("bench/internal/forwarder"), args: baselineArgs}
	sdk        = &gateway{name: "sdk", program: build("bench/internal/sdkgateway"), args: baselineArgs}
	nginx      = &gateway{name: "nginx", program: findNginx, args: nginxArgs}

	allGateways = []*gateway{toolwicket, forwarder, sdk, nginx}
)

func serveArgs(in *instance) ([]string, error) {
	return []string{"serve", "--listen", in.addr}, nil
}

func baselineArgs(in *instance) ([]string, error) {
	return []string{"-listen", in.addr, "-upstream", in.upstream.URL()}, nil
}

func build(pkg string) func(context.Context, string) (string, error) {
	return func(ctx context.Context, dir string) (string, error) {
		log.Printf("building %s", pkg)
		program := filepath.Join(dir, filepath.Base(pkg))
		cmd := exec.CommandContext(ctx, "go", "build", "-o", program, module+"/"+pkg) //nolint:gosec // The packages are named above.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
		return program, nil
	}
}

func parseGateways(names string) ([]*gateway, error) {
	var chosen []*gateway
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(allGateways, func(g *gateway) bool { return g.name == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, gatewayNames())
		}
		if !slices.Contains(chosen, allGateways[i]) {
			chosen = append(chosen, allGateways[i])
		}
	}
	return chosen, nil
}

func gatewayNames() string {
	var names []string
	for _, g := range allGateways {
		names = append(names, g.name)
	}
	return strings.Join(names, ",")
}
