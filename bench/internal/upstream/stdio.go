package upstream

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"slices"
)

// ServeStdio answers one line after another, each with a write of its own, until the input ends.
func ServeStdio(in io.Reader, out io.Writer) error {
	list, err := toolList(0)
	if err != nil {
		return err
	}
	s, lines := &Server{list: list}, bufio.NewScanner(in)
	for lines.Scan() {
		var req request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			return err
		}
		var rep reply
		switch {
		case req.ID == nil:
			continue
		case req.Method == "initialize":
			rep = s.initialize(&req)
		case req.Method == "tools/list":
			rep = result(req.ID, s.list)
		case req.Method == "tools/call":
			rep = s.call(&req)
		default:
			rep = failure(http.StatusOK, req.ID, methodNotFound, "method not found")
		}
		if _, err := out.Write(slices.Concat(append(rep.body, []byte("\n"))...)); err != nil {
			return err
		}
	}
	return lines.Err()
}
