package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/load"
)

// stdioServer is built beside the gateways.
func (op *operator) stdioServer(ctx context.Context) (string, error) {
	return build(ctx, filepath.Dir(op.dir), "bench/internal/stdioserver")
}

// makeLocal replaces the connector with a local one, whose answers pay for masking too.
func makeLocal(ctx context.Context, op *operator) error {
	server, err := op.stdioServer(ctx)
	if err != nil {
		return err
	}
	if err := op.run(ctx, "connector", "remove", provider, "--yes"); err != nil {
		return err
	}
	config, err := json.Marshal(map[string]any{"command": server, "env": map[string]string{"API_KEY": (rand.Text() + strings.ToLower(rand.Text()))[:40]}})
	if err != nil {
		return err
	}
	return op.run(ctx, "connector", "add", string(config), "--name", provider, "--provider", provider, "--agent", provider, "--yes")
}

// measureLocalStart finds what the sandbox adds to a start: a call that starts
// the server, less the next call and less a start without Toolwicket.
func (b *bench) measureLocalStart(ctx context.Context, in *instance) ([]reading, error) {
	op := &operator{instance: in}
	if err := op.apply(ctx, allowLoopback, connectAgent, makeLocal); err != nil {
		return nil, err
	}
	server, err := op.stdioServer(ctx)
	if err != nil {
		return nil, err
	}
	call := func() error { return load.Once(ctx, smallCall.Prefixed(provider+"_"), op.agent) }
	added, err := b.medianMS(func(int) (time.Duration, error) {
		if err := op.run(ctx, "connector", "set", provider, "--enable"); err != nil { // Any edit stops it.
			return 0, err
		}
		time.Sleep(settleTime)
		cold, coldErr := timed(call)
		warm, warmErr := timed(call)
		bare, bareErr := startBare(ctx, server)
		return cold - warm - bare, errors.Join(coldErr, warmErr, bareErr)
	})
	return []reading{{"added by the sandbox, ms", added, 50}}, err
}

// startBare times the server from its start to its handshake's answer.
func startBare(ctx context.Context, server string) (time.Duration, error) {
	cmd := exec.CommandContext(ctx, server)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize"}` + "\n")
	out, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	took, err := timed(func() error {
		if err := cmd.Start(); err != nil {
			return err
		}
		_, err := bufio.NewReader(out).ReadString('\n')
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("starting without a sandbox: %w", err)
	}
	return took, cmd.Wait()
}
