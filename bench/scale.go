package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/load"
)

// hiddenToolCode is the JSON-RPC error for a tool that an agent may not see.
const hiddenToolCode = -32602

// A large installation.
const (
	scaleConnectors = 200
	scaleTools      = 100 // for each connector
	scaleAgents     = 500
)

// scaleCheck builds the installation once, since that is slow. In each round
// every agent must get the list, and then one tool is turned off.
func scaleCheck(list load.Workload, prepare step) func(*bench, context.Context, *instance) ([]reading, error) {
	return func(b *bench, ctx context.Context, in *instance) ([]reading, error) {
		op := &operator{instance: in}
		if err := op.apply(ctx, allowLoopback, prepare, addScaleConnectors); err != nil {
			return nil, err
		}
		agents, err := addScaleAgents(ctx, op)
		if err != nil {
			return nil, err
		}

		connector := scaleConnector(0)
		var changes []float64
		for round := range b.rounds {
			if err := load.Once(ctx, list.Prefixed(connector+"_"), agents...); err != nil {
				return nil, fmt.Errorf("listing: %w", err)
			}
			took, err := timeModeChange(ctx, op, connector, agents[round%len(agents)])
			if err != nil {
				return nil, err
			}
			changes = append(changes, milliseconds(took))
		}
		used, err := in.process.Usage()
		return []reading{{"change of mode, ms", median(changes), 100}, {peakRSS.String(), mebibytes(used.PeakRSS), 300}}, err
	}
}

// scaleConnector names a connector and its provider.
func scaleConnector(i int) string { return fmt.Sprintf("service%03d", i) }

func addScaleConnectors(ctx context.Context, op *operator) error {
	for i := range scaleConnectors {
		name := scaleConnector(i)
		if err := op.addConnector(ctx, "--name", name, "--provider", name); err != nil {
			return err
		}
	}
	return nil
}

func addScaleAgents(ctx context.Context, op *operator) (agents []load.Endpoint, err error) {
	agents = make([]load.Endpoint, scaleAgents)
	for i := range agents {
		if agents[i], err = op.addAgent(ctx, fmt.Sprintf("agent%03d", i)); err != nil {
			return nil, err
		}
	}
	return agents, nil
}

// timeModeChange times the whole command that turns a connector's echo off.
// The agent's call must run before it, and be refused as soon as it returns.
func timeModeChange(ctx context.Context, op *operator, connector string, agent load.Endpoint) (time.Duration, error) {
	setMode := func(mode string) error { return op.run(ctx, "tool", "set", connector+"/echo", "--mode", mode) }

	if err := load.Once(ctx, smallCall.Prefixed(connector+"_"), agent); err != nil {
		return 0, fmt.Errorf("before the change: %w", err)
	}
	start := time.Now()
	if err := setMode("off"); err != nil {
		return 0, err
	}
	took := time.Since(start)

	answer, err := agent.Call(connector+"_echo", `{"text":"still there?"}`)
	if err != nil {
		return 0, fmt.Errorf("after the change: %w", err)
	}
	var refusal struct{ Error struct{ Code int } }
	if json.Unmarshal(answer, &refusal) != nil || refusal.Error.Code != hiddenToolCode {
		return 0, fmt.Errorf("a tool that is off was not hidden: %.300s", answer)
	}
	return took, setMode("run")
}
