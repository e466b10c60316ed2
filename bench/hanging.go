package main

import (
	"context"
	"fmt"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/load"
	"github.com/toolwicket/toolwicket/bench/internal/upstream"
)

// hangAnotherConnector adds a server that never answers, and keeps calls to it
// in flight, which time out and are made again.
func hangAnotherConnector(ctx context.Context, op *operator) error {
	const name, inFlight = "hung", 500
	server, err := upstream.Start(upstream.Options{})
	if err != nil {
		return err
	}
	op.onStop(func() error { server.Close(); return nil })
	if err := op.run(ctx, "connector", "add", server.URL(), "--name", name, "--provider", name, "--yes"); err != nil {
		return err
	}
	if err := op.run(ctx, "connector", "set", name, "--setting", "call-timeout=5s"); err != nil {
		return err
	}
	call := func() error { _, err := op.agent.Call(name+"_echo", numbered(0)); return err }
	if err := call(); err != nil { // It opens the session.
		return err
	}
	server.Hang()
	for range inFlight {
		time.Sleep(10 * time.Millisecond)
		go func() {
			for call() == nil { //nolint:revive // It ends with the gateway.
			}
		}()
	}
	return nil
}

// measureHangingStart times a start, up to the first list, while no server answers.
func (b *bench) measureHangingStart(ctx context.Context, in *instance) ([]reading, error) {
	op := &operator{instance: in}
	err := op.apply(ctx, allowLoopback, addScaleConnectors)
	if err == nil {
		op.agent, err = op.addAgent(ctx, provider)
	}
	if err != nil {
		return nil, err
	}
	in.upstream.Hang()
	ms, err := b.medianMS(func(int) (time.Duration, error) {
		if err := in.process.Stop(); err != nil {
			return 0, err
		}
		return timed(func() error {
			if err := in.launch(ctx); err != nil {
				return err
			}
			return load.Once(ctx, load.List(2*scaleConnectors, scaleConnector(0)+"_call_tool"), op.agent)
		})
	})
	return []reading{{fmt.Sprintf("from a start with %d hanging connectors to the first list, ms", scaleConnectors), ms, 300}}, err
}
