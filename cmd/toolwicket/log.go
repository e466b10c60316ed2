package main

import (
	"io"
	"log/slog"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

// newLog returns a log with one event a line.
func newLog(w io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(strings.Replace(strings.ToLower(level), "warning", "warn", 1))) != nil {
		return nil, fault.New(fault.Invalid, "%q is not a value for --log-level.", level).Then("Give debug, info, warn or error.")
	}
	options := &slog.HandlerOptions{Level: least, ReplaceAttr: readable}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fault.New(fault.Invalid, "%q is not a value for --log-format.", format).Then("Give text or json.")
}

// readable shows what a server may have hidden in its words. JSON escapes only
// ASCII's controls, and whatever decodes it would print even those.
func readable(_ []string, a slog.Attr) slog.Attr {
	if err, isError := a.Value.Any().(error); isError {
		a.Value = slog.StringValue(err.Error())
	}
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindDuration {
		a.Value = slog.StringValue(tooldef.Visible(a.Value.String()))
	}
	return a
}
