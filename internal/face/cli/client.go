package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/api"
)

// server returns the API's address and the token for it. The environment wins,
// and the data folder's credential goes only to the folder's own server.
func (a *App) server() (address, token string, err error) {
	address, token = strings.TrimRight(os.Getenv("TOOLWICKET_URL"), "/"), strings.TrimSpace(os.Getenv("TOOLWICKET_TOKEN"))
	if address != "" {
		if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return "", "", fault.New(fault.Invalid, "TOOLWICKET_URL is not an http or https address.").Then("Give it as in https://tools.example.com.")
		}
		if token == "" {
			return "", "", fault.New(fault.Unauthenticated, "TOOLWICKET_URL is set, and TOOLWICKET_TOKEN is not.").Then("Set both, or neither.")
		}
		return address, token, nil
	}
	dir, err := a.DataDir()
	if err != nil {
		return "", "", err
	}
	address, credential, err := dir.Server()
	if token == "" {
		token = credential.Reveal()
	}
	return address, token, err
}

// A route is a method and a path below the workspace.
type route struct {
	method, path string
	body         any
}

func get(path ...string) route            { return route{http.MethodGet, join(path), nil} }
func del(path ...string) route            { return route{http.MethodDelete, join(path), nil} }
func post(body any, path ...string) route { return route{http.MethodPost, join(path), body} }
func put(body any, path ...string) route  { return route{http.MethodPut, join(path), body} }
func patch(body any, path ...string) route {
	return route{http.MethodPatch, join(path), body}
}

func join(segments []string) (path string) {
	for _, segment := range segments {
		if strings.Trim(segment, ".") == "" { // It would vanish from the path, or climb it.
			segment = " " + segment
		}
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// where adds the query parameters that have a value, given as name and value in turn.
func (r route) where(pairs ...string) route {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	r.path += "?" + query.Encode()
	return r
}

// open sends a request, and returns the body of a successful answer.
func (a *App) open(ctx context.Context, r route) (io.ReadCloser, error) {
	address, token, err := a.server()
	if err != nil {
		return nil, err
	}
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body, api.Verbatim); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address+api.Prefix+join([]string{"workspaces", a.workspace})+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultTransport.RoundTrip(req) // A redirect must not take a secret elsewhere.
	if err != nil {
		return nil, lost(ctx, err)
	}
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	f := new(fault.Failure)
	if json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), f) != nil || f.Code == "" {
		f = fault.New(fault.Unavailable, "%s answered with %s, and not as Toolwicket.", req.URL.Host, resp.Status).Then("Check TOOLWICKET_URL.")
	}
	return nil, f
}

func lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Canceled
	}
	return fault.New(fault.Unavailable, "The connection to Toolwicket failed: %v.", err).Then("Check that it is running, and whether the command took effect.")
}

// An answer is a decoded value with the bytes that it came in.
type answer[T any] struct {
	value T
	raw   []byte
}

func fetch[T any](ctx context.Context, a *App, r route) (got answer[T], err error) {
	body, err := a.open(ctx, r)
	if err != nil {
		return got, err
	}
	defer body.Close()
	if got.raw, err = io.ReadAll(body); err != nil {
		return got, lost(ctx, err)
	}
	err = json.Unmarshal(got.raw, &got.value, api.Verbatim)
	return got, err
}

// show makes a request and prints its answer: as it came with --json, else through render.
func show[T any](ctx context.Context, a *App, r route, render func(*page, T)) error {
	got, err := fetch[T](ctx, a, r)
	if err != nil {
		return err
	}
	return got.print(a, render)
}

func (got answer[T]) print(a *App, render func(*page, T)) error {
	if a.json {
		return a.printJSON(got.raw)
	}
	return got.render(a.stdout, render)
}

func (got answer[T]) render(w io.Writer, render func(*page, T)) error {
	p := new(page)
	render(p, got.value)
	return p.writeTo(w)
}

// confirmed makes a request that has nothing to show but that it worked.
func (a *App) confirmed(ctx context.Context, r route, format string, args ...any) error {
	return show(ctx, a, r, func(p *page, _ api.Done) { p.line(format, args...) })
}

// eachLine calls f with each line of a JSON Lines answer, the empty ones too.
func (a *App) eachLine(ctx context.Context, r route, f func(line []byte) error) error {
	body, err := a.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReaderSize(body, 64<<10); ; {
		switch line, err := lines.ReadBytes('\n'); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return lost(ctx, err)
		default:
			if err := f(bytes.TrimSpace(line)); err != nil {
				return err
			}
		}
	}
}
